a: [yes, ~, 0x1f, 0o7, 010, 1_000, -1.5e3, 2001-01-01, "\u00e9\t", 'it''s']
? b
: !!str 1
2: !!binary aGk=
text: |+
  one

folded: >-
  two
  three

# Writes OUTPUT: the table that NAME/files.h declares, holding FILES from FOLDER.
list(SORT FILES)
set(arrays "")
set(rows "")
set(number 0)
foreach(name IN LISTS FILES)
  file(READ ${FOLDER}/${name} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  string(APPEND arrays "static const unsigned char file_${number}[] = {${bytes}0};\n")
  string(APPEND rows "    {\"${name}\", (const char *)file_${number}},\n")
  math(EXPR number "${number} + 1")
endforeach()
file(WRITE ${OUTPUT} "#include \"${NAME}/files.h\"\n${arrays}"
                     "const struct ${NAME}_file ${NAME}_files[] = {\n${rows}    {0, 0}};\n")

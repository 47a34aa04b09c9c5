ferry_embedded_library(schema migrations/*.sql crds/*.yaml)

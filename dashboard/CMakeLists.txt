ferry_embedded_library(dashboard *.html *.svg styles/*.css lib/*.js pages/*.js parts/*.js main.js)

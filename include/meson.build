install_headers('tileblas.h')

module tests/install/go-guest

go 1.24

require kubetrial/guest v0.0.0

replace kubetrial/guest => ../../../guest-sdk/go

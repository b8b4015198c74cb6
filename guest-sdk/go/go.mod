module kubetrial/guest

go 1.24

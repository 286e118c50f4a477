module ticker

go 1.24

//go:build !race

package script

const mappedPerByte = 1

package main

//go:wasmimport extism:host/env alloc
func alloc(length uint64) uint64

//go:wasmimport extism:host/env store_u8
func storeU8(offset uint64, value uint32)

//go:wasmimport extism:host/env http_request
func httpRequest(request, body uint64) uint64

// fetch asks for a URL in the way that Extism's own PDKs do.
func fetch(url string) {
	request := `{"url":"` + url + `"}`
	block := alloc(uint64(len(request)))
	for i := range len(request) {
		storeU8(block+uint64(i), uint32(request[i]))
	}
	httpRequest(block, 0)
}

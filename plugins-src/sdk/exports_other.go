//go:build !wasip1

package sdk

// Serve makes p the plugin that this module exports. Call it from init. Outside
// WebAssembly there is nothing to export to.
func Serve[C any](Plugin[C]) {}

func spawn(work func()) { go work() }

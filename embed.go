// Package dsh holds the files that ship in the binary.
package dsh

import "embed"

// Shipped holds bundles/<name>.yml and profiles/<name>/profile.yml.
//
//go:embed bundles profiles
var Shipped embed.FS

// GoSDK holds the source of the guest SDK and of all that it imports, so that a new
// plugin builds with neither a checkout nor a network.
//
//go:embed LICENSE plugins-src/sdk ctxsvc/wire runtime/abi/*.go runtime/fault/*.go internal/longjson
var GoSDK embed.FS

// RustExample holds plugins-src/examples/rust, which a new Rust plugin starts as.
//
//go:embed plugins-src/examples/rust/Cargo.toml plugins-src/examples/rust/src plugins-src/examples/rust/.gitignore
var RustExample embed.FS

// RustSDK holds the Rust SDK, without its generated types.
//
//go:embed plugins-src/rust-sdk/Cargo.toml plugins-src/rust-sdk/src/*.rs
var RustSDK embed.FS

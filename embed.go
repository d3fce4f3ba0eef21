// Package dsh holds the bundles and profiles that ship in the binary.
package dsh

import "embed"

// Shipped holds bundles/<name>.yml and profiles/<name>/profile.yml.
//
//go:embed bundles profiles
var Shipped embed.FS

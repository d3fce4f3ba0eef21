// Package api is what the plugin notes and its consumers share.
package api

import "github.com/dsh-go/dsh/runtime/abi"

// Service is what a consumer injects.
const Service = "plugin:notes"

// The methods.
const (
	Add  abi.Method[string, int]      = Service + "/add"  // answers with how many notes there are
	Find abi.Method[string, []string] = Service + "/find" // the notes that contain a text
)

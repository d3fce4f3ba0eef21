// Package ruleset turns the rules of an isolation into a Landlock ruleset of this machine's kernel.
package ruleset

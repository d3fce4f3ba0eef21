// Package conversation is what the front ends share: opening a session, following
// it, and doing what its person asks for. A front end adds only its protocol.
package conversation

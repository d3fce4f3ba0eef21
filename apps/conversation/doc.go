// Package conversation is what the front ends share, so that each adds only its protocol.
//
// A [Controller] opens sessions and keeps the questions that wait for a person. What a
// person does to an open session is a method of [Conversation]. A front end that draws
// the present state reads it from a [View], and one that reports each event in order
// reads from a [Feed].
package conversation

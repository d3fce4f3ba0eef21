// Package toolchains tests the real program with real build tools, as a user who is not root.
// A test skips where its tools are missing, unless DSH_TEST_TOOLCHAINS is 1.
package toolchains

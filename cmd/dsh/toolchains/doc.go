// Package toolchains tests the real program with real build tools, as a user who is not root.
// They run with DSH_TEST_ALL=1. A test skips where its tools are missing, unless DSH_TEST_TOOLCHAINS is 1.
package toolchains

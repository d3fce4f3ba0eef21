package dshtest

import (
	"os"
	"testing"
)

// Thorough reports whether DSH_TEST_ALL=1 asks for the tests that take minutes.
func Thorough() bool { return os.Getenv("DSH_TEST_ALL") == "1" }

// Slow skips a test that drives large programs of other people's, unless the run is [Thorough].
func Slow(t testing.TB, programs string) {
	t.Helper()
	if _, isTest := t.(*testing.T); isTest && !Thorough() {
		t.Skipf("this takes a while: install %s, and set DSH_TEST_ALL=1", programs)
	}
}

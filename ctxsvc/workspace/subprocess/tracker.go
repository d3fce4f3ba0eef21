package subprocess

// Tracker is a [Service] that knows of the processes that programs leave behind.
type Tracker interface {
	// HasConfined reports whether any process is running in a sandbox.
	HasConfined() bool
	// AfterAll calls f once the service has unloaded and all its processes have ended.
	AfterAll(f func())
}

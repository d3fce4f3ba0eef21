package tools

// checkNames refuses arguments that a policy and the tool could read differently,
// such as "COMMAND" beside "command". So it must come before any policy.
func checkNames(call *Call) error {
	if call.Tool == nil {
		return nil
	}
	parameters, err := call.Tool.parameters.compiled()
	if err == nil {
		err = parameters.Lookalikes(call.Args)
	}
	if err != nil {
		return InvalidArgs.Errorf("invalid arguments for %s: %w", call.Name, err)
	}
	return nil
}

package main

import (
	"bytes"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
)

// writeMethods writes what package wire declares of each hook and method.
func writeMethods(root string, to *bytes.Buffer) error {
	constants, err := constantsIn(filepath.Join(root, "ctxsvc", "wire"))
	if err != nil {
		return err
	}
	to.WriteString("package bridge\n\nfunc declared(name string) declaration {\nswitch name {\n")
	for _, c := range constants {
		if !strings.HasPrefix(c.kind, "abi.") || !strings.HasSuffix(c.kind, "]") {
			continue
		}
		parts := regexp.MustCompile(`(?s)^(\S.*)\nService: (\S+)\. Grant: (\S+)\.\n$`).FindStringSubmatch(c.comment)
		if parts == nil {
			return fmt.Errorf(`%s: the comment of %s must say what it does, and end with a line such as `+
				`"Service: tools. Grant: none."`, c.at, c.name)
		}
		service, grant, checks := unlessNone(parts[2]), unlessNone(parts[3]), ""
		if regexp.MustCompile(`:[A-Z][^:]*$`).MatchString(grant) {
			grant, checks = "", grant
		}
		fmt.Fprintf(to, "case %q:\nreturn declaration{%q, %q, %q, %q,\n%q}\n",
			c.value, c.name, service, grant, checks, prose(c, parts[1], constants))
	}
	to.WriteString("}\nreturn declaration{}\n}\n")
	return nil
}

func unlessNone(name string) string {
	if name == "none" {
		return ""
	}
	return name
}

// Command dsh composes a profile's plugins, boots them and hands over to the
// profile's front end.
package main

import "github.com/dsh-go/dsh/apps/launcher"

func main() { launcher.Main() }

// Command dsh-cluster is dsh with children that run on other machines, through Temporal.
package main

import (
	"os"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/cluster"
	"github.com/dsh-go/dsh/apps/launcher"
)

func main() {
	launcher.ServeIfChild()
	var flags cluster.Flags
	l, err := launcher.New(cluster.Plugin(&flags))
	if err == nil {
		root := l.Command()
		cluster.Extend(root, l, &flags)
		err = l.Execute(root)
	}
	os.Exit(apps.Report(os.Stderr, err))
}

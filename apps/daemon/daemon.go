// Package daemon is the front end of dsh serve, which stays up for the schedules, tasks and routes of plugins.
package daemon

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/pflag"

	"github.com/dsh-go/dsh/apps"
	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/host/plugindata"
	"github.com/dsh-go/dsh/ctxsvc/longwork/duty"
	"github.com/dsh-go/dsh/internal/text"
	"github.com/dsh-go/dsh/runtime/cordis"
	"github.com/dsh-go/dsh/runtime/loader"
	"github.com/dsh-go/dsh/runtime/plugin"
)

const help = `Usage: dsh serve [flags]

Stays up, and runs the schedules, long-lived tasks and HTTP routes of your plugins.
No other command runs those. A second dsh serve with the same home waits until the
first has stopped. Plugins can be added, replaced and removed meanwhile.

Routes are under /plugins/NAME. The port is opened only if a plugin has one, or if
you give --port.

Flags:
`

// Plugin provides [launch.AppKey] and [duty.Key].
func Plugin() plugin.Definition {
	return plugin.Simple("serve-app", func(c *cordis.Context) error {
		d := &daemon{c: c, info: launch.Key.Use(c), roster: duty.NewRoster()}
		lookAgain := func(loader.Report) error {
			d.roster.Changed.Send()
			return nil
		}
		return errors.Join(duty.Key.Provide(c, d.roster), loader.Reloaded.On(c, lookAgain), apps.Provide(c, d.run))
	}, launch.Key, loader.Key)
}

type daemon struct {
	c      *cordis.Context
	info   *launch.Info
	roster *duty.Roster
	site   site
	shown  map[string]bool   // the jobs that have been announced
	lacks  map[string]string // by row, the missing grants that have been warned of
}

func parse(args []string, stdout io.Writer) (f flags, err error) {
	set := pflag.NewFlagSet("dsh serve", pflag.ContinueOnError)
	set.StringVar(&f.host, "host", "127.0.0.1", "listen for routes on this `ADDRESS`")
	set.Uint16Var(&f.port, "port", 3081, "listen for routes on this `PORT`; 0 takes any free one")
	set.StringArrayVar(&f.trusted, "trusted-host", nil, "also answer to this host `NAME`, such as a proxy's (repeatable)")
	if err = apps.ParseFlags(set, help, args, stdout); err == nil && set.NArg() > 0 {
		err = fmt.Errorf("unexpected argument %q (see dsh serve --help)", set.Arg(0))
	}
	f.eager = set.Changed("port")
	return f, err
}

func (d *daemon) say(format string, args ...any) {
	fmt.Fprintln(d.info.Stdout, "dsh serve:", text.Inert(fmt.Sprintf(format, args...)))
}

func (d *daemon) run(ctx context.Context, args []string) (err error) {
	if d.site.flags, err = parse(args, d.info.Stdout); err != nil {
		return err
	}
	release, err := plugindata.At(d.c, ".serve", ".lease").Lease(ctx, func(holder string) {
		d.say("waiting to take over, since %s is serving %s", holder, d.info.Home)
	})
	if err == nil {
		defer release() //nolint:errcheck // The lease also ends with the process.
		err = d.serve(ctx)
	}
	if ctx.Err() == nil {
		return err
	}
	d.say("stopped")
	return launch.Exit(launch.ServerExitCode(ctx))
}

func (d *daemon) serve(ctx context.Context) error {
	d.c.Settle()
	d.say("the workspace is %s", d.info.Cwd)
	if err := d.listen(); err != nil {
		return err
	}
	d.announce()
	if len(d.shown) == 0 {
		d.say("no plugin has a schedule, a task or a route yet")
	}
	var working sync.WaitGroup
	defer working.Wait()
	defer d.site.close()
	working.Go(func() { d.roster.Run(ctx) })
	d.say("ready, and watching %s", strings.Join(d.info.PluginDirs, ", "))
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-d.roster.Changed:
		}
		d.c.Settle() // A swap may take a job away and bring it back.
		if err := d.listen(); err != nil {
			d.c.Logger().Error("no route can be reached: " + err.Error())
		}
		d.announce()
	}
}

// listen opens the port once it is wanted.
func (d *daemon) listen() error {
	wanted := d.site.eager || slices.ContainsFunc(d.roster.Jobs(), (*duty.Job).IsRoute)
	if !wanted || d.site.server != nil {
		return nil
	}
	address, err := d.site.open(d.roster)
	if err == nil {
		d.say("listening on http://%s", address)
	}
	return err
}

// announce tells of the jobs that have come and gone.
func (d *daemon) announce() {
	present := map[string]bool{}
	for _, job := range d.roster.Jobs() {
		name := job.Plugin + ": " + text.Line(job.Name, 200)
		if detail := job.Detail(); !d.shown[name] && detail != "" {
			d.say("%s (%s)", name, detail)
		} else if !d.shown[name] {
			d.say("%s", name)
		}
		present[name] = true
	}
	for _, name := range slices.Sorted(maps.Keys(d.shown)) {
		if !present[name] {
			d.say("%s is gone", name)
		}
	}
	d.shown = present
	d.warnOfGrants()
}

// warnOfGrants tells now what a job would find out only at its next run. A change of config can ask for more.
func (d *daemon) warnOfGrants() {
	lacks, jobs := map[string]string{}, d.roster.Jobs()
	for _, row := range loader.Key.Use(d.c).Rows() {
		hasJob := slices.ContainsFunc(jobs, func(job *duty.Job) bool { return job.Plugin == row.Name })
		if !hasJob || row.Manifest == nil {
			continue
		}
		missing := strings.Join(manage.Without(manage.Wanted(row.Name, row.Manifest), row.Grants), ", ")
		if lacks[row.ID] = missing; missing != "" && missing != d.lacks[row.ID] {
			d.say("%s asks for %s, which it has not been granted: add the plugin again to decide", row.ID, missing)
		}
	}
	d.lacks = lacks
}

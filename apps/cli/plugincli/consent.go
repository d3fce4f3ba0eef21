package plugincli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/manage"
	"github.com/dsh-go/dsh/apps/terminal"
	"github.com/dsh-go/dsh/internal/text"
)

// consent is what the command line says about grants and trust. It asks about the rest.
type consent struct {
	cmd        *cobra.Command
	yes, trust bool
	grants     []string // holds "" for --grant=, which grants nothing
	answers    *bufio.Scanner
}

func (given *consent) addFlags(cmd *cobra.Command) {
	given.cmd = cmd
	cmd.Flags().BoolVarP(&given.yes, "yes", "y", false, "accept every grant that it asks for")
	cmd.Flags().StringArrayVar(&given.grants, "grant", nil,
		"give it this `GRANT`, and ask about no others (repeatable; --grant= gives none)")
	cmd.Flags().BoolVar(&given.trust, "trust", false,
		"let a bundle's patch change other rows and run expressions, which --yes does not")
}

// precedent is what has been decided about a package before, and so is not asked again.
type precedent struct {
	manage.Locked
	// foreign is true of someone else's decisions. What they refused stays refused, and the rest is asked.
	foreign bool
}

// settle sets what each of a package's plugins is granted, and whether its patch is trusted.
func (given *consent) settle(p *manage.Package, before precedent) error {
	listed := manage.Without(given.grants, []string{""})
	if err := manage.CheckGrants(listed); err != nil {
		return fmt.Errorf("--grant: %w", err)
	}
	unasked := listed
	for _, c := range p.Plugins {
		unasked = manage.Without(unasked, manage.Union(c.Wanted, c.Inherited))
	}
	for _, c := range p.Plugins {
		for _, grant := range manage.Without(c.Inherited, c.Wanted) {
			say(given.cmd, "  inherits %s", describeGrant(grant))
		}
		was := before.Module(c.Name)
		offered, kept := manage.Union(c.Wanted, c.Inherited, was.Grants), was.Grants
		if before.foreign {
			kept = nil
		}
		refused := manage.Without(was.Asked, was.Grants)
		accepted, err := given.decide(c.Name, manage.Without(offered, manage.Union(kept, refused)))
		if err != nil {
			return err
		}
		// In a bundle, a listed grant goes to the plugins that ask for it, or to all if none does.
		c.Granted = manage.Union(kept, accepted, manage.Within(listed, offered), unasked)
	}
	return given.settleTrust(p, before)
}

func (given *consent) settleTrust(p *manage.Package, before precedent) (err error) {
	isKnown := len(manage.Without(p.Excess, before.Excess)) == 0
	hasFlags := given.yes || len(given.grants) > 0
	switch {
	case len(p.Excess) == 0:
	case given.cmd.Flags().Changed("trust"):
		p.Trusted = given.trust
	case isKnown && (!before.foreign || !before.Trusted):
		p.Trusted = before.Trusted
	case hasFlags && !before.Trusted:
	case hasFlags || !terminal.Is(given.cmd.InOrStdin()):
		return errors.New("its patch needs your word: " +
			"accept all of its patch with --trust, or only its own plugins with --trust=false")
	default:
		p.Trusted, err = given.ask("Trust its patch to do that?")
	}
	return err
}

// decide returns those of the grants on offer that the user accepts.
func (given *consent) decide(name string, offered []string) (accepted []string, _ error) {
	switch {
	case given.yes:
		return offered, nil
	case len(given.grants) > 0 || len(offered) == 0:
		return nil, nil
	case !terminal.Is(given.cmd.InOrStdin()):
		return nil, fmt.Errorf("%s asks for %s, and there is no terminal to ask on: accept that with --yes, "+
			"or choose with --grant GRANT (--grant= for none)", name, strings.Join(offered, ", "))
	}
	for _, grant := range offered {
		yes, err := given.ask(fmt.Sprintf("Grant %s to %s?", describeGrant(grant), name))
		if err != nil {
			return nil, err
		} else if yes {
			accepted = append(accepted, grant)
		}
	}
	return accepted, nil
}

func (given *consent) ask(question string) (yes bool, _ error) {
	if given.answers == nil {
		given.answers = bufio.NewScanner(given.cmd.InOrStdin())
	}
	fmt.Fprintf(given.cmd.ErrOrStderr(), "%s [y/N] ", text.Inert(question))
	answered := make(chan bool, 1)
	go func() { answered <- given.answers.Scan() }()
	select {
	case <-given.cmd.Context().Done():
		return false, context.Cause(given.cmd.Context())
	case ok := <-answered:
		if !ok {
			return false, errors.New("there was no answer")
		}
	}
	answer := strings.ToLower(strings.TrimSpace(given.answers.Text()))
	return answer == "y" || answer == "yes", nil
}

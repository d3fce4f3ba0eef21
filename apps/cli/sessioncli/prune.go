package sessioncli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/conversation/family"
	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/text"
)

// pruneBatch is how many families go in one transaction. Each keeps a file open until then.
const pruneBatch = 200

func (c *cli) prune() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune",
		Short: "Delete old sessions and runs, and give their disk space back",
		Long: `Prune deletes the sessions and workflow runs in which nothing has happened for the time
that --older-than gives, as delete would. With or without it, it deletes the subagents
whose session or run is gone. What is in use stays.`,
		Example: "  dsh session prune --older-than 30d --dry-run\n  dsh session prune --older-than 30d",
		Args:    cobra.NoArgs,
	}
	olderThan := cmd.Flags().String("older-than", "",
		"delete what has been idle for this `age`, such as 12h, 30d or 8w")
	dryRun := cmd.Flags().Bool("dry-run", false, "list what would be deleted, and delete nothing")
	return c.runs(cmd, func([]string) error {
		cutoff := int64(math.MinInt64)
		if cmd.Flags().Changed("older-than") {
			age, err := parseAge(*olderThan)
			if err != nil {
				return err
			}
			cutoff = time.Now().Add(-age).UnixMilli()
		}
		known, err := family.Read(c.sessions.Store())
		if err != nil {
			return err
		}
		done, err := c.removeAll(cmd.Context(), known, known.Prunable(cutoff), *dryRun)
		printed := c.printPruned(done, *dryRun)
		if !cmd.Flags().Changed("older-than") {
			c.note("Only orphans were looked for: --older-than 30d also finds old sessions and runs.")
		}
		if err != nil || *dryRun {
			return errors.Join(err, printed)
		}
		return errors.Join(printed, c.sessions.Store().Scrub())
	})
}

func parseAge(age string) (time.Duration, error) {
	const day = 24 * time.Hour
	units := map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": day, "w": 7 * day}
	if age == "0" {
		return 0, nil
	}
	match := regexp.MustCompile(`^(\d+)([smhdw])$`).FindStringSubmatch(age)
	if match == nil {
		return 0, fmt.Errorf("--older-than needs a whole number with s, m, h, d or w, such as 30d, not %.40q", age)
	}
	n, err := strconv.ParseInt(match[1], 10, 64)
	if err != nil || n > int64(math.MaxInt64/units[match[2]]) {
		return 0, fmt.Errorf("--older-than %.40s is too long", age)
	}
	return time.Duration(n) * units[match[2]], nil
}

// removeAll returns the families that it has removed, or would have.
func (c *cli) removeAll(
	ctx context.Context, known *family.Index, all []family.Family, dryRun bool,
) (done []family.Family, _ error) {
	for batch := range slices.Chunk(all, pruneBatch) {
		if err := context.Cause(ctx); err != nil {
			return done, err
		}
		removed, err := c.removeBatch(known, batch, dryRun)
		if err != nil {
			return done, err
		}
		done = append(done, removed...)
	}
	return done, nil
}

func (c *cli) removeBatch(
	known *family.Index, batch []family.Family, dryRun bool,
) (removed []family.Family, _ error) {
	removal := c.sessions.NewRemoval()
	defer removal.Close()
	for _, each := range batch {
		err := known.Claim(removal, each.Members)
		switch {
		case errors.Is(err, session.Locked):
			c.note("Kept %s, which is in use.", each.ID)
		case err != nil:
			return nil, err
		default:
			removed = append(removed, each)
		}
	}
	if dryRun {
		return removed, nil
	}
	return removed, removal.Commit()
}

func (c *cli) printPruned(done []family.Family, dryRun bool) error {
	var lines strings.Builder
	logs := 0
	for _, each := range done {
		logs += each.Logs
		updated := time.UnixMilli(each.UpdatedAt).Format("2006-01-02 15:04")
		title := text.Line(cmp.Or(each.Title, "-"), 80)
		fmt.Fprintf(&lines, "%-44s  %s  %-7s  %5d  %s\n", each.ID, updated, each.Kind, each.Logs, title)
	}
	if dryRun {
		defer c.note("Logs that would be deleted: %d.", logs)
	} else {
		defer c.note("Logs deleted: %d.", logs)
	}
	return c.print(done, lines.String)
}

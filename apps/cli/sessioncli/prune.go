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

	"github.com/dsh-go/dsh/ctxsvc/core/session"
	"github.com/dsh-go/dsh/internal/text"
)

// pruneBatch is how many families go in one transaction. Each keeps a file open until then.
const pruneBatch = 200

// pruned is a family that prune removes.
type pruned struct {
	ID        string `json:"id"`
	Kind      string `json:"kind"` // session, run, or orphans: the subagents of a session that is gone
	Title     string `json:"title,omitzero"`
	UpdatedAt int64  `json:"updatedAt"` // This is when any member was last active.
	Logs      int    `json:"logs"`

	members []string
}

const orphans = "orphans"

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
		known, err := readFamilies(c.sessions.Store())
		if err != nil {
			return err
		}
		done, err := c.removeAll(cmd.Context(), known, known.prunable(cutoff), *dryRun)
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

// prunable returns the orphans, and the families that were last active by cutoff.
func (f *families) prunable(cutoff int64) (found []pruned) {
	for _, head := range f.heads() {
		family, readable := f.describe(head)
		if readable && (family.Kind == orphans && !f.unsure || family.UpdatedAt <= cutoff) {
			found = append(found, family)
		}
	}
	return found
}

// heads returns what belongs to nothing else. A run stands for a caller that did nothing else.
func (f *families) heads() (heads []string) {
	var runs, sessions, absent []string
	for _, s := range f.list {
		id, owner := s.Header.ID, s.Header.ParentSession
		if f.runs[id] {
			owner = f.beganBy[id]
		}
		_, ownerStored := f.stored[owner]
		switch {
		case f.runs[id] && (owner == "" || slices.Contains(f.parts[id], owner)):
			runs = append(runs, id)
		case !f.runs[id] && !f.isChild(s.Header):
			sessions = append(sessions, id)
		case !ownerStored:
			absent = append(absent, owner)
		}
	}
	taken := map[string]bool{}
	for _, id := range slices.Concat(runs, sessions, absent) {
		if taken[id] {
			continue
		}
		heads = append(heads, id)
		for _, member := range f.of(id) {
			taken[member] = true
		}
	}
	return heads
}

// describe also reports whether all of the family can be read. If not, its age is unknown.
func (f *families) describe(head string) (family pruned, readable bool) {
	family = pruned{ID: head, Kind: orphans, Title: f.stored[head].Title, members: f.of(head)}
	for _, id := range family.members {
		member, ok := f.stored[id]
		if !ok {
			continue
		}
		if member.Problem != "" {
			return family, false
		}
		family.Logs++
		family.UpdatedAt = max(family.UpdatedAt, member.UpdatedAt)
		if f.runs[id] {
			family.Kind = "run"
		}
	}
	if _, ok := f.stored[head]; ok && !f.runs[head] {
		family.Kind = "session"
	}
	return family, true
}

// removeAll returns the families that it has removed, or would have.
func (c *cli) removeAll(ctx context.Context, known *families, all []pruned, dryRun bool) (done []pruned, _ error) {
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

func (c *cli) removeBatch(known *families, batch []pruned, dryRun bool) (removed []pruned, _ error) {
	removal := c.sessions.NewRemoval()
	defer removal.Close()
	for _, family := range batch {
		err := known.claim(removal, family.members)
		switch {
		case errors.Is(err, session.Locked):
			c.note("Kept %s, which is in use.", family.ID)
		case err != nil:
			return nil, err
		default:
			removed = append(removed, family)
		}
	}
	if dryRun {
		return removed, nil
	}
	return removed, removal.Commit()
}

func (c *cli) printPruned(done []pruned, dryRun bool) error {
	var lines strings.Builder
	logs := 0
	for _, family := range done {
		logs += family.Logs
		updated := time.UnixMilli(family.UpdatedAt).Format("2006-01-02 15:04")
		title := text.Line(cmp.Or(family.Title, "-"), 80)
		fmt.Fprintf(&lines, "%-44s  %s  %-7s  %5d  %s\n", family.ID, updated, family.Kind, family.Logs, title)
	}
	if dryRun {
		defer c.note("Logs that would be deleted: %d.", logs)
	} else {
		defer c.note("Logs deleted: %d.", logs)
	}
	return c.print(done, lines.String)
}

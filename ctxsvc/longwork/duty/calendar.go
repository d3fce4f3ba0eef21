package duty

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
)

// Calendar is the times of a cron expression in one time zone.
type Calendar struct {
	expression string
	times      cron.Schedule
	zone       *time.Location
}

// ParseCalendar reads a cron expression. An empty zone is the machine's.
func ParseCalendar(expression, zone string) (Calendar, error) {
	c := Calendar{expression: strings.Join(strings.Fields(expression), " "), zone: time.Local}
	var err error
	if zone != "" {
		if c.zone, err = time.LoadLocation(zone); err != nil {
			return c, fmt.Errorf("%.80q is not a time zone that this machine knows, such as Europe/Oslo", zone)
		}
	}
	const fields = cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor
	if strings.Contains(c.expression, "TZ=") {
		err = errors.New("give the time zone in timeZone")
	} else if c.times, err = cron.NewParser(fields).Parse(c.expression); err == nil && c.Next(time.Now()).IsZero() {
		err = errors.New("no date fits it")
	}
	if err != nil {
		return c, fmt.Errorf("bad cron expression %.80q: %w", expression, err)
	}
	return c, nil
}

// Next returns the first time after another, or the zero time if there is none within five years.
//
// When clocks change, the library skips a time of day or gives it twice. So an expression that
// names its hours is read off the wall clock: a repeated time counts once, and a skipped one comes late.
func (c Calendar) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	after = after.In(c.zone)
	if spec, ok := c.times.(*cron.SpecSchedule); !ok || spec.Hour&everyHour == everyHour {
		return c.times.Next(after)
	}
	for wall := c.times.Next(sameClock(after, time.UTC)); !wall.IsZero(); wall = c.times.Next(wall) {
		next := sameClock(wall, c.zone)
		next = next.Add(max(wall.Sub(sameClock(next, time.UTC)), 0))
		if next.After(after) {
			return next
		}
	}
	return time.Time{}
}

// nextFrom is [Calendar.Next] that passes over the times before earliest.
func (c Calendar) nextFrom(after, earliest time.Time) time.Time {
	next := c.Next(after)
	if !next.Before(earliest) {
		return next
	}
	if every, ok := c.times.(cron.ConstantDelaySchedule); ok { // Its times count from the last one.
		return next.Add(earliest.Sub(next).Truncate(every.Delay) + every.Delay)
	}
	return c.Next(earliest)
}

// sameClock returns the time at which the clocks of a zone show what those of t's do.
func sameClock(t time.Time, zone *time.Location) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), 0, zone)
}

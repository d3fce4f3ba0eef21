package source

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/mod/semver"
)

// versionRange is npm's: a version is in it if it passes all the bounds of any one alternative.
type versionRange [][]bound

type bound struct{ operator, version string }

func compareVersions(a, b string) int { return semver.Compare("v"+a, "v"+b) }

func isVersion(s string) bool { return semver.IsValid("v"+s) && strings.Count(s, ".") >= 2 }

// parseRange leaves out each alternative that is malformed.
func parseRange(text string) (alternatives versionRange) {
	hyphen, gap := regexp.MustCompile(`^\s*(\S+)\s+-\s+(\S+)\s*$`), regexp.MustCompile(`([<>=~^])\s+`)
	form := regexp.MustCompile(`^(<=|>=|<|>|~>?|\^|)[=v]*((?:[\dxX*]+\.){0,2}[\dxX*]+)(-[\w.-]+)?(?:\+[\w.-]+)?$`)
next:
	for alternative := range strings.SplitSeq(text, "||") {
		var bounds []bound
		for term := range strings.FieldsSeq(gap.ReplaceAllString(hyphen.ReplaceAllString(alternative, ">=$1 <=$2"), "$1")) {
			parts := form.FindStringSubmatch(term)
			if parts == nil {
				continue next
			}
			bounds = append(bounds, boundsOf(parts[1], parts[2], parts[3])...)
		}
		alternatives = append(alternatives, bounds)
	}
	return alternatives
}

// boundsOf spells out one term, whose version may end early or in wildcards.
func boundsOf(operator, dotted, prerelease string) []bound {
	var numbers []int
	for part := range strings.SplitSeq(dotted, ".") {
		number, err := strconv.Atoi(part)
		if err != nil {
			break
		}
		numbers = append(numbers, number)
	}
	given := len(numbers)
	spell := func(numbers []int) string {
		padded := append(slices.Clone(numbers), 0, 0, 0)
		return fmt.Sprintf("%d.%d.%d", padded[0], padded[1], padded[2])
	}
	// after returns the first release that differs within the first n numbers.
	after := func(n int) string { return spell(append(slices.Clone(numbers[:n-1]), numbers[n-1]+1)) }
	least := spell(numbers) + prerelease
	upTo := func(n int) []bound { return []bound{{">=", least}, {"<", after(n) + "-0"}} }
	switch {
	case given == 0 && (operator == "<" || operator == ">"):
		return []bound{{"<", "0.0.0-0"}}
	case given == 0:
		return nil
	case operator == "^":
		if first := slices.IndexFunc(numbers, func(number int) bool { return number != 0 }); first >= 0 {
			return upTo(first + 1)
		}
		return upTo(given)
	case strings.HasPrefix(operator, "~"):
		return upTo(min(given, 2))
	case given == 3 || operator == ">=":
		return []bound{{operator, least}}
	case operator == ">":
		return []bound{{">=", after(given)}}
	case operator == "<":
		return []bound{{"<", least + "-0"}}
	case operator == "<=":
		return upTo(given)[1:]
	}
	return upTo(given)
}

func (r versionRange) has(version string) bool {
	release := func(version string) string {
		numbers, _, _ := strings.Cut(version, "-")
		return numbers
	}
	isPrerelease := func(version string) bool { return semver.Prerelease("v"+version) != "" }
	excludes := func(b bound) bool { return !b.allows(version) }
	// A prerelease is in a range only if the range names one of the same release.
	invites := func(b bound) bool { return isPrerelease(b.version) && release(b.version) == release(version) }
	return isVersion(version) && slices.ContainsFunc(r, func(bounds []bound) bool {
		return !slices.ContainsFunc(bounds, excludes) && (!isPrerelease(version) || slices.ContainsFunc(bounds, invites))
	})
}

func (b bound) allows(version string) bool {
	switch order := compareVersions(version, b.version); {
	case order < 0:
		return strings.HasPrefix(b.operator, "<")
	case order > 0:
		return strings.HasPrefix(b.operator, ">")
	}
	return b.operator != "<" && b.operator != ">"
}

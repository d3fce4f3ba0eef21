package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
)

var (
	code        = regexp.MustCompile("(?ms)^```.*?^```$")
	link        = regexp.MustCompile(`\]\(([^\s):]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string {
	data, err := os.ReadFile(page)
	require.NoError(t, err)
	return code.ReplaceAllString(string(data), "")
}

func anchors(t *testing.T, page string) (found []string) {
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		found = append(found, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return found
}

func TestEveryLinkInTheDocsLeadsSomewhere(t *testing.T) {
	known := map[string][]string{}
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/guide/*.md"} {
		pages, err := filepath.Glob(filepath.Join(dshtest.Root(t), pattern))
		require.NoError(t, err)
		require.NotEmpty(t, pages)
		for _, page := range pages {
			for _, match := range link.FindAllStringSubmatch(prose(t, page), -1) {
				file, anchor, _ := strings.Cut(match[1], "#")
				target := page
				if file != "" {
					target = filepath.Join(filepath.Dir(page), file)
				}
				if _, err := os.Stat(target); !assert.NoError(t, err, page) || anchor == "" {
					continue
				}
				if known[target] == nil {
					known[target] = anchors(t, target)
				}
				assert.True(t, slices.Contains(known[target], anchor), "%s: %s has no such heading", page, match[1])
			}
		}
	}
}

package chat

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/fs"
)

// mention returns how a message names a file.
func mention(path string) string {
	if strings.Contains(path, " ") {
		return `@"` + path + `"`
	}
	return "@" + path
}

// isImage reports whether a path is that of an existing file that is named like an image.
func isImage(path string) bool {
	if !slices.Contains([]string{".png", ".jpg", ".jpeg", ".gif", ".webp"}, strings.ToLower(filepath.Ext(path))) {
		return false
	}
	stat, err := os.Stat(path)
	return err == nil && stat.Mode().IsRegular()
}

// mentionedImages returns the paths of the images that a message names after an @.
func mentionedImages(message, place string) (paths []string) {
	host, cwd := launch.SplitPlace(place)
	for _, match := range regexp.MustCompile(`\B@("[^"\n]+"|\S+)`).FindAllStringSubmatch(message, -1) {
		path, err := fs.ExpandHome(os.Getenv("HOME"), strings.TrimRight(strings.TrimPrefix(match[1], `"`), `".,;:?!)`))
		if host != "" && !filepath.IsAbs(path) {
			continue // It is on the other machine, where read_image can open it.
		}
		if path = fs.Abs(cwd, path); err == nil && isImage(path) && !slices.Contains(paths, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// droppedImage turns the quoted path that a terminal pastes for a dropped image into a mention.
// It returns any other paste as it is.
func droppedImage(pasted string) string {
	path := strings.ReplaceAll(strings.Trim(pasted, `'" `), `\ `, " ")
	if filepath.IsAbs(path) && isImage(path) {
		return mention(path) + " "
	}
	return pasted
}

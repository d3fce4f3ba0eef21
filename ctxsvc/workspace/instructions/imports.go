package instructions

import (
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/dsh-go/dsh/ctxsvc/core/agent"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/world"
)

const (
	maxImportDepth = 5
	maxMentions    = 200 // It bounds the paths that are looked up for one file and all that it imports.
)

// mentions lists the paths that follow an @, outside code and comments.
func mentions(content string) (paths []string) {
	if !strings.Contains(content, "@") {
		return nil
	}
	notProse := regexp.MustCompile("(?s:<!--.*?-->)|``.+?``|`[^`\n]+`")
	mention := regexp.MustCompile(`(?:^|[\s(\[*"\p{Han}\p{Hiragana}，。：；、（])@((?:\\ |[^\s#，。：；、）])+)`)
	nameThenProse := regexp.MustCompile(`^(.+\.\w+)[\p{Han}\p{Hiragana}][^./]*$`)
	for _, match := range mention.FindAllStringSubmatch(notProse.ReplaceAllString(unfenced(content), " "), -1) {
		path := strings.TrimRight(match[1], `.,:;!?)]*"'`)
		// Chinese and Japanese go on after a name without a space.
		if name := nameThenProse.FindStringSubmatch(path); name != nil {
			path = name[1]
		}
		paths = append(paths, strings.ReplaceAll(path, `\ `, " "))
	}
	return paths
}

// unfenced returns Markdown without its fenced blocks of code.
func unfenced(content string) string {
	var prose strings.Builder
	fence := ""
	for line := range strings.Lines(content) {
		trimmed := strings.TrimSpace(line)
		info := strings.TrimLeft(trimmed, "`~")
		marks := strings.TrimSuffix(trimmed, info)
		switch {
		case fence != "":
			if info == "" && strings.HasPrefix(marks, fence) {
				fence = ""
			}
		case len(marks) >= 3 && !strings.Contains(info, "`"):
			fence = marks
		default:
			prose.WriteString(line)
		}
	}
	return prose.String()
}

// importer gathers what one file of instructions imports.
type importer struct {
	*loader
	here  world.World
	agent *agent.Agent
	top   string   // No import leaves this directory.
	seen  []string // These files reach the model already.

	looked int
	text   strings.Builder
}

// expand returns a file followed by its imports.
func (im *importer) expand(ctx context.Context, path string, file *source) *source {
	if len(file.mentions) == 0 {
		return file
	}
	top, err := im.here.Files.Resolve(ctx, "", im.top)
	if err != nil {
		return file
	}
	im.top = top.Key
	im.text.WriteString(file.content)
	im.follow(ctx, path, file, 1)
	return &source{content: im.text.String(), digest: digestOf(im.text.String())}
}

func (im *importer) follow(ctx context.Context, from string, file *source, depth int) {
	for _, path := range file.mentions {
		if im.looked++; im.looked > maxMentions {
			return
		}
		target, err := im.here.Files.Resolve(ctx, filepath.Dir(from), path)
		if err != nil || slices.Contains(im.seen, target.Key) || slices.Contains(im.seen, target.Path) {
			continue
		}
		relative, err := filepath.Rel(im.top, target.Key)
		if err != nil || !sandbox.Within(target.Key, im.top) || isPrivate(relative) {
			continue
		}
		imported := im.read(ctx, im.here, im.agent, target.Key)
		if imported.digest == "" || strings.ContainsRune(imported.content, 0) {
			continue
		}
		im.seen = append(im.seen, target.Key)
		// A message that is over its budget loses whole files, and the importing one matters more.
		if im.text.Len()+len(imported.content) > im.MaxBytes*3/4 {
			im.text.WriteString("\n\n" + relative + " is too large to import. Read it if you need it.")
			continue
		}
		im.text.WriteString("\n\nImported from " + relative + ":\n\n" + imported.content)
		if depth < maxImportDepth {
			im.follow(ctx, target.Key, imported, depth+1)
		}
	}
}

// isPrivate matches a hidden file that is not prose. Such files, as .env and .git/config, hold the
// user's secrets and did not come with the repository.
func isPrivate(relative string) bool {
	isProse := slices.Contains([]string{".md", ".mdc", ".cursorrules"}, strings.ToLower(filepath.Ext(relative)))
	return strings.Contains("/"+relative, "/.") && !isProse
}

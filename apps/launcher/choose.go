package launcher

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dsh-go/dsh/apps/chat"
)

const (
	chatProfile     = "chat"
	headlessProfile = "headless"
)

// chooseProfile settles on the chat, or on the headless profile where there can be no chat,
// unless the user has named one. It returns the profile's arguments.
func (l *Launcher) chooseProfile(root *cobra.Command, args []string) ([]string, error) {
	if l.profile != "" {
		if l.print && l.profile != headlessProfile {
			return nil, errors.New("-p is short for --profile headless: give one or the other")
		}
		return args, nil
	}
	if at := slices.IndexFunc(args, isPrint); at >= 0 && !slices.Contains(args[:at], "--") {
		l.print, args = true, slices.Delete(args, at, at+1)
	}
	if len(args) > 0 && !l.print {
		if err := checkNotCommand(root, args[0]); err != nil {
			return nil, err
		}
	}
	l.profile = headlessProfile
	if !l.print && (chat.CanDraw() || l.dump || l.dumpDefault) {
		l.profile = chatProfile
	}
	return args, nil
}

func isPrint(argument string) bool { return argument == "-p" || argument == "--print" }

// foreignCommands are what people type who know other programs.
const foreignCommands = "auth chat exec init install list login logout resume run sessions " +
	"status uninstall update upgrade version"

// checkNotCommand keeps a mistyped command from becoming a task, which would cost money.
func checkNotCommand(root *cobra.Command, word string) error {
	if word == "" || strings.Trim(strings.ToLower(word), "abcdefghijklmnopqrstuvwxyz-") != "" || word[0] == '-' {
		return nil
	}
	root.SuggestionsMinimumDistance = 1 + len(word)/6
	similar := root.SuggestionsFor(word)
	letters := slices.Sorted(slices.Values([]byte(word)))
	for _, cmd := range root.Commands() {
		if slices.Equal(letters, slices.Sorted(slices.Values([]byte(cmd.Name())))) {
			similar = append(similar, cmd.Name())
		}
	}
	const otherwise = "If it begins a task, put -- before it"
	switch {
	case len(similar) > 0:
		return fmt.Errorf("unknown command %q: did you mean dsh %s? %s", word, similar[0], otherwise)
	case slices.Contains(strings.Fields(foreignCommands), word):
		return fmt.Errorf("unknown command %q (see dsh --help). %s", word, otherwise)
	}
	return nil
}

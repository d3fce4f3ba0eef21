package gitdir

import (
	"slices"
	"strings"
)

// RunsCode reports whether an entry can make git run a program, or load what names one.
// It goes by the words in names too, so that it covers tools on top of git and later versions.
func (e Entry) RunsCode() bool {
	switch e.Section {
	case "alias":
		return !isPlainAlias(e.Value)
	case "include", "includeif", "filter", "pager", "hook", "safe", "sendemail", "instaweb", "guitool",
		"difftool", "mergetool", "browser", "man", "imap", "trace2":
		return true
	case "remote", "submodule", "branch", "url":
		// ext::command is an address, and so is name::address for a program git-remote-name.
		isAddress := slices.Contains([]string{"url", "pushurl", "remote", "pushremote"}, e.Name)
		if isAddress && namesHelper(e.Value) || e.Section == "url" && namesHelper(e.Subsection) {
			return true
		}
	case "protocol":
		return e.Name == "allow"
	case "lfs":
		if e.Subsection != "" && !slices.Contains([]string{"access", "locksverify"}, e.Name) {
			return true
		}
	}
	if e.Name == "fsmonitor" {
		return e.Value != "false"
	}
	if e.Name == "update" && strings.HasPrefix(e.Value, "!") {
		return true
	}
	if slices.Contains([]string{"external", "textconv", "driver", "difffilter", "uploadpack", "receivepack", "vcs",
		"gitproxy", "templatedir", "twohead", "octopus", "mergeoptions",
		"standalonetransferagent", "savecookies"}, e.Name) {
		return true
	}
	return slices.ContainsFunc([]string{"cmd", "command", "program", "helper", "editor", "pager", "askpass", "hook",
		"hookspath", "tool", "browser", "viewer"}, func(word string) bool { return strings.HasSuffix(e.Name, word) })
}

func namesHelper(address string) bool {
	name, _, found := strings.Cut(address, "::")
	return found && !strings.ContainsAny(name, "/[")
}

// isPlainAlias matches a short name for a command whose options, as given, run nothing and write no file.
func isPlainAlias(value string) bool {
	words := strings.Fields(value)
	commands := []string{"add", "branch", "checkout", "commit", "diff", "log", "restore", "show", "status", "switch"}
	return len(words) > 0 && slices.Contains(commands, words[0]) &&
		!strings.Contains(value, "--ou") && !strings.ContainsAny(value, `\"'`)
}

// HookNames lists the hooks that git knows.
func HookNames() []string {
	return strings.Fields(`applypatch-msg pre-applypatch post-applypatch pre-commit pre-merge-commit prepare-commit-msg
		commit-msg post-commit pre-rebase post-checkout post-merge pre-push pre-receive update proc-receive post-receive
		post-update reference-transaction push-to-checkout pre-auto-gc post-rewrite sendemail-validate
		fsmonitor-watchman p4-changelist p4-prepare-changelist p4-post-changelist p4-pre-submit post-index-change`)
}

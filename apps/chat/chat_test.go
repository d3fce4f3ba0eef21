package chat_test

import (
	"bytes"
	"cmp"
	"fmt"
	"image"
	"image/png"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/dsh-go/dsh/dshtest"
	"github.com/dsh-go/dsh/dshtest/modeltest"
)

type object = map[string]any

// newWorld has a model that gives each reply in turn, and titles on the side.
func newWorld(t testing.TB, replies ...modeltest.Reply) *dshtest.World {
	next := make(chan modeltest.Reply, len(replies))
	for _, reply := range replies {
		next <- reply
	}
	return dshtest.NewWorld(t, func(r *modeltest.Request) modeltest.Reply {
		if dshtest.IsTitle(r) {
			return modeltest.Say("A title")
		}
		select {
		case reply := <-next:
			return reply
		default:
			return modeltest.Say("nothing more")
		}
	})
}

// lastRequest returns the text of all the messages that the model last got.
func lastRequest(w *dshtest.World) (text string) {
	for _, r := range w.Model.Requests() {
		if !dshtest.IsTitle(r) {
			text = ""
			for _, message := range r.Messages {
				text += *cmp.Or(message.Content, new("")) + "\n"
			}
		}
	}
	return text
}

func bash(command string) modeltest.Reply {
	return modeltest.Use("bash", object{"command": command, "description": "Run it"})
}

func TestATaskShowsEachCallWithItsOutcome(t *testing.T) {
	w := newWorld(t,
		modeltest.Use("read", object{"file_path": "a.txt"}),
		modeltest.Use("edit", object{"file_path": "a.txt", "old_string": "two", "new_string": "二"}),
		bash("seq 101 130 >&2; exit 3"),
		modeltest.Say("## Result\n\nIt is **done**:\n\n```go\nreturn 1\n```\n"))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "a.txt"), "one\ntwo\n")
	win := open(t, w, "change it")
	win.see("› change it", "✓ read a.txt", "✓ edit a.txt · +1 -1", "2 - two", "2 + 二",
		"✗ bash seq 101 130 >&2; exit 3 · exit code 3", "└ 101", "It is done:", "return 1", idle,
		"workspace-write · context", "% · $0.")
	assert.NotContains(t, win.text(), "115")
	win.press(ctrlO)
	win.see("115")
	win.leave()
	win.see("To carry on: dsh --resume")
	assert.Equal(t, 1, strings.Count(win.text(), "It is done:"))
	assert.NotContains(t, win.text(), idle)
	assert.NotContains(t, win.received(), "\x1b[?1049h", "the alternate screen has no scrollback")
}

func TestALongReplyScrollsAsItStreamsAndCanBeStopped(t *testing.T) {
	var reply strings.Builder
	for i := range 40 {
		fmt.Fprintf(&reply, "Paragraph %d.\n\n", i)
	}
	w := newWorld(t, modeltest.Reply{Text: reply.String() + "The last", Hang: true})
	win := open(t, w, "talk to me")
	win.see("Paragraph 0.", "The last")
	win.press("afterwards\t")
	win.see("queued: afterwards")
	win.press(escape)
	win.see("Stopped.", "› afterwards")
	for i := range 40 {
		assert.Equal(t, 1, strings.Count(win.text(), fmt.Sprintf("Paragraph %d.", i)), win.text())
	}
	win.press(enter)
	win.see("nothing more")
	assert.Equal(t, 1, strings.Count(lastRequest(w), "afterwards"))
}

func TestSteeringReachesTheRunningTurn(t *testing.T) {
	w := newWorld(t, bash("until [ -e go ]; do sleep 0.02; done"), modeltest.Say("first"), modeltest.Say("second"))
	win := open(t, w, "wait for it")
	win.see("bash until")
	win.press("later\tsooner" + enter)
	win.see("steering: sooner", "queued: later")
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "go"), "")
	win.see("• second")
	assert.Regexp(t, `(?s)› sooner.*• first.*› later.*• second`, win.text())
}

func escalate(command string) modeltest.Reply {
	return modeltest.Use("bash", object{
		"command": command, "description": "Run it",
		"sandbox_permissions": "danger-full-access", "justification": "It needs more.",
	})
}

func TestKeysTypedAheadApproveNothing(t *testing.T) {
	w := newWorld(t, escalate("touch first"), escalate("touch second"), modeltest.Say("over"))
	win := open(t, w)
	win.see(idle)
	win.press("start" + enter + "y")
	win.see("Allow this bash call?", "$ touch first", "↑↓ to choose")
	win.press("y1")
	win.see("› yy1")
	win.press(ctrlC)
	win.see("❯ 1. Yes")
	win.press("ny" + enter) // The second key cannot have been meant for the second call.
	win.see("$ touch second", "❯ 1. Yes")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "second"))
	win.press("y")
	win.see("• over")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "first"))
	assert.FileExists(t, filepath.Join(w.Cwd, "second"))
}

func TestNothingIsApprovedInAWindowThatHidesTheChoices(t *testing.T) {
	w := newWorld(t, escalate("touch made"), modeltest.Say("over"))
	win := open(t, w)
	win.see(idle)
	win.press("start" + enter)
	win.see("❯ 1. Yes")
	win.resize(80, 6)
	win.see("Make the window taller")
	win.press(enter + "y")
	win.see("› y")
	win.press(ctrlC)
	win.resize(80, 10)
	win.await(func() bool {
		return strings.Contains(win.visible(), "Allow this bash call?") && strings.Contains(win.visible(), "❯ 1. Yes")
	}, "the whole approval")
	assert.NoFileExists(t, filepath.Join(w.Cwd, "made"))
	win.press("y")
	win.see("• over")
	assert.FileExists(t, filepath.Join(w.Cwd, "made"))
}

func TestAnEditIsApprovedAsAWholeDiff(t *testing.T) {
	w := newWorld(t, modeltest.Use("write", object{
		"file_path": "new.txt", "content": "first\n" + strings.Repeat("more\n", 60) + "last\n",
		"sandbox_permissions": "workspace-write", "justification": "It is needed.",
	}))
	win := open(t, w)
	win.see(idle)
	win.press("/permission read-only" + enter + "write it" + enter)
	win.see("Change ", "new.txt", "+ first", "+ last", "❯ 1. Yes")
	win.press(enter)
	win.see("✓ write new.txt · +62 -0")
}

func TestQuestionsTakeOptionsAndWords(t *testing.T) {
	options := []object{{"label": "Red", "description": strings.Repeat("very ", 20) + "warm"}, {"label": "Green"}, {"label": "Blue"}}
	w := newWorld(t, modeltest.Use("ask_user_question", object{"questions": []object{
		{"id": "a", "question": "Which colours?", "options": options, "multi_select": true},
		{"id": "b", "question": "What name?", "options": []object{{"label": "Ann"}, {"label": "Bo"}}},
	}}))
	win := open(t, w, "ask me")
	win.see("Which colours? (1 of 2)", "❯ 1. [ ] Red", "very warm")
	win.press(down + " 3" + enter)
	win.see("❯ 1. Ann")
	win.press("小明" + enter)
	win.see("nothing more")
	assert.Contains(t, lastRequest(w), `["Green","Blue"]`)
	assert.Contains(t, lastRequest(w), "小明")
}

func TestNoEscapeCodeIsObeyed(t *testing.T) {
	const hostile = "\x1b]52;c;aGk=\a\x1b[?1049h\u009b2J"
	const reply = hostile + " &#27;]52;c; [a](http://a/&#27;]52;)\n\n```sh\n" + hostile + "\n```\nend"
	w := newWorld(t, bash(`printf '\033]52;c;aGk=\a' # `+hostile),
		modeltest.Reply{Reasoning: hostile, Text: reply})
	w.Env = append(w.Env, "NO_COLOR=1")
	win := open(t, w, "say "+hostile)
	win.see("end", idle)
	win.press(ctrlO + ctrlO)
	win.see("$ printf")
	win.leave()
	for _, code := range []string{"\x1b]52", "\x1b[?1049h", "\u009b"} {
		assert.NotContains(t, win.received(), code)
	}
	assert.NotRegexp(t, `\x1b\[([0-9]+;)*3[0-8](;[0-9]+)*m`, win.received(), "NO_COLOR is set")
}

func TestTheEditorCompletesPastesAndRecalls(t *testing.T) {
	w := newWorld(t, modeltest.Say("first"), modeltest.Say("second"))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "src", "服务器.go"), "")
	w.Env = append(w.Env, "EDITOR=test -t 0 -a -t 1 && sed -i s/看/edited/")
	pasted := strings.Repeat("\tindented\n", 20)
	win := open(t, w)
	win.see(idle)
	win.press("看 @服")
	win.see("❯ src/服务器.go")
	win.press("\t\n\x1b[200~" + strings.ReplaceAll(pasted, "\n", "\r") + "\x1b[201~")
	win.see("[paste 1: 20 lines]")
	win.press(enter)
	win.see("• first")
	assert.Contains(t, lastRequest(w), "看 @src/服务器.go \n"+pasted)
	win.press("/pla")
	win.see("❯ /plan")
	win.press(enter)
	win.see("plan mode · ")
	win.leave()

	win = open(t, w)
	win.see("workspace-write")
	win.press(up + up + ctrlG)
	win.await(func() bool { return strings.Count(win.received(), "\x1b[?2004h") == 2 }, "the chat again")
	win.press(enter)
	win.see("• second")
	assert.Contains(t, lastRequest(w), "edited @src/服务器.go")
}

func TestTheUsersOwnCommandIsShownToTheModel(t *testing.T) {
	w := newWorld(t)
	win := open(t, w)
	win.see(idle)
	win.press("!echo $((6*7))x; exit 2" + enter)
	win.see("42x", "✗ exit code 2")
	assert.Empty(t, w.Model.Requests())
	win.press("/nonesuch" + enter)
	win.see("✗ ", "› /nonesuch")
	win.press(ctrlC + "why" + enter)
	win.see("nothing more")
	assert.Contains(t, lastRequest(w), "42x")
}

func TestSessionsAreCarriedOn(t *testing.T) {
	w := newWorld(t, modeltest.Say("about apples"), modeltest.Say("about pears"))
	require.Equal(t, "about apples\n", w.Run("-p", "apples").Output())
	require.Equal(t, "about pears\n", w.Run("tell of pears").Output(), "there is no terminal")
	win := open(t, w, "--effort", "low") // A chat in which nothing is said is not one to carry on.
	win.see("workspace-write")
	win.leave()

	win = open(t, w, "--continue")
	win.see("• about pears")
	win.leave()
	win = open(t, w, "--resume")
	win.see("Carry on a session")
	win.press("appl" + enter)
	win.see("• about apples")
	win.press("/new" + enter + "afresh" + enter)
	win.see("nothing more", idle)
	assert.NotContains(t, lastRequest(w), "apples")
	win.leave()

	win.see("dsh --resume")
	win = open(t, w, "--resume", regexp.MustCompile(`dsh --resume (\S+)`).FindStringSubmatch(win.text())[1])
	win.see("› afresh")
}

func TestTheTerminalIsRestoredAfterAnyExit(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP} {
		win := open(t, newWorld(t, modeltest.Reply{Text: "slow", Hang: true}), "take long")
		win.see("• slow")
		require.NoError(t, win.Process.Process.Signal(signal))
		assert.Equal(t, 128+int(signal), win.Exit())
		win.requireRestored()
	}
	w := newWorld(t)
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "bad.yml"), "[")
	for want, args := range map[string][]string{"bad.yml": {"--patch", "bad.yml"}, "none to continue": {"--continue"}} {
		win := open(t, w, args...)
		assert.Equal(t, 1, win.Exit())
		win.requireRestored()
		win.await(func() bool { return strings.Contains(win.received(), want) }, want)
	}
}

func TestWorkflowsAndBackgroundWorkShowLive(t *testing.T) {
	w := newWorld(t,
		modeltest.Use("bash", object{"command": "echo up; sleep 600", "description": "Serve", "run_in_background": true}),
		modeltest.Use("workflow", object{
			"meta":   object{"name": "review", "description": "Review it"},
			"script": "await agent('one', {label: 'first'}); await agent('two', {label: 'second'})",
		}),
		modeltest.Say("fine"), modeltest.Reply{Text: "slow", Hang: true})
	win := open(t, w, "do it")
	win.see("background command", "workflow review · 1 of 2 done", "✓ first")
	win.press(escape)
	win.see("✗ workflow review", "Stopped.", idle)
	win.press("/jobs" + enter)
	win.see("command · running")
	win.press(enter + down + enter)
	win.see("  up")
	win.await(func() bool { return !strings.Contains(win.visible(), "background command") }, "the command gone")
}

func TestAFailureIsNotShownAsSuccess(t *testing.T) {
	win := open(t, newWorld(t, escalate("true"), modeltest.Reply{Status: 400, Text: "the server says no"}), "try it")
	win.see("❯ 1. Yes")
	win.press("n")
	win.see("✗ bash true", "the server says no", idle)
	assert.NotContains(t, win.text(), "✓")
}

func TestTodosAndAPlanStayInSight(t *testing.T) {
	w := newWorld(t,
		modeltest.Use("exit_plan_mode", object{"plan": "# The plan\n\n1. Do **it**"}),
		modeltest.Use("todo_write", object{"todos": []object{{"content": "Do it", "status": "completed"}}}))
	win := open(t, w, "/plan something")
	win.see("1. Do it", "❯ 1. ", "plan mode · ")
	win.press(enter)
	win.see("nothing more", idle)
	win.press("/permission" + enter + "!echo over$((1+1)); sleep 600" + enter)
	win.see("└ over2")
	assert.Equal(t, 1, strings.Count(win.text(), "☑ Do it"), win.text())
	win.press(escape)
	win.see("✗ stopped", idle)
	win.leave()
	assert.Equal(t, 1, strings.Count(win.text(), "☑ Do it"), win.text())
	assert.Equal(t, 1, strings.Count(win.text(), "1. Do it"), win.text())
}

func TestNarrowingLeavesOneEditor(t *testing.T) {
	win := open(t, newWorld(t), "say it")
	win.see("nothing more", idle)
	win.press(strings.Repeat("宽", 30))
	win.see(strings.Repeat("宽", 30))
	win.resize(40, 24)
	win.await(func() bool {
		screen := win.visible()
		return strings.Contains(screen, "\n  "+strings.Repeat("宽", 12)+"\n") && strings.Count(screen, "宽") == 30
	}, "the draft on two rows")
}

func TestAFirstRunAsksForAKeyUntilOneWorks(t *testing.T) {
	w := newWorld(t, modeltest.Reply{Status: 401, Text: "bad key"}, modeltest.Say("OK"), modeltest.Say("the answer"))
	w.SkipAudit() // No session logs the trial of a key.
	w.Env = slices.DeleteFunc(w.Env, func(entry string) bool { return strings.HasPrefix(entry, "DEEPSEEK_API_KEY=") })
	win := open(t, w, "say it")
	win.see("Paste your API key")
	win.press("sk-typed-wrongly" + enter)
	win.see("nothing was saved", "Paste your API key")
	win.press("sk-typed-by-hand" + enter)
	win.see("Saved.", "› say it", "• the answer", idle)
	win.leave()
	assert.NotContains(t, win.received(), "sk-typed")
	assert.NoDirExists(t, filepath.Join(w.Home, "chat-history"))
	assert.Equal(t, 0, w.Run("-p", "again").Exit())
}

func TestLoginAsksAgainForAModelThatTheServerLacks(t *testing.T) {
	w := newWorld(t, modeltest.Reply{Status: 400, Text: "no such model"}, modeltest.Say("OK"))
	w.SkipAudit()
	win := open(t, w)
	win.see("workspace-write")
	win.press("/login" + enter)
	win.see("Choose a provider", "A server of your own")
	win.press("deepseek" + enter + "mistyped" + enter + enter)
	win.see("nothing was saved", "Which model of")
	win.press("deepseek-v4-pro" + enter + enter)
	win.see("New sessions use deepseek-official/deepseek-v4-pro")
}

func TestLoginConnectsAServerOfTheUsersOwn(t *testing.T) {
	w := newWorld(t)
	own := modeltest.Start(t, func(*modeltest.Request) modeltest.Reply { return modeltest.Say("from my own") })
	w.SkipAudit()
	win := open(t, w)
	win.see("workspace-write")
	win.press("/login" + enter)
	win.see("Choose a provider")
	win.press("your own" + enter + own.URL + enter + "tiny" + enter + enter)
	win.see("New sessions use local/tiny")
	win.press("hello" + enter)
	win.see("• from my own", "tiny · workspace-write")
	assert.Empty(t, w.Model.Requests())
}

func TestAMentionedImageIsAttached(t *testing.T) {
	w := newWorld(t)
	var picture bytes.Buffer
	require.NoError(t, png.Encode(&picture, image.NewGray(image.Rect(0, 0, 4, 4))))
	dshtest.WriteFile(t, filepath.Join(w.Cwd, "my shot.png"), picture.Bytes())
	win := open(t, w, `what is in @"my shot.png"? mail me@absent.png`)
	win.see("[image]", "nothing more")
	assert.Equal(t, 1, strings.Count(win.text(), "[image]"))
}

func TestTheChatOutlivesAReloadOfItsRow(t *testing.T) {
	w := newWorld(t, modeltest.Say("before"), escalate("true"))
	patch := filepath.Join(w.Home, "cordis.patch.yml")
	win := open(t, w, "one thing")
	win.see("• before", idle)
	dshtest.WriteFile(t, patch, "- {id: chat-app, disabled: true}\n- insert: [{id: again, name: chat-app}]")
	win.see("dsh: ")
	win.press("another" + enter)
	win.see("❯ 1. Yes")
	win.press("y")
	win.see("✓ bash true", "nothing more")
	assert.Equal(t, 1, strings.Count(win.text(), "• before"))
}

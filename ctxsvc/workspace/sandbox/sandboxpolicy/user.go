package sandboxpolicy

import (
	"errors"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/dsh-go/dsh/ctxsvc/host/launch"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox"
	"github.com/dsh-go/dsh/ctxsvc/workspace/sandbox/guard"
	"github.com/dsh-go/dsh/ctxsvc/workspace/subprocess"
)

// startupFiles are what shells, git, desktops and editors run or obey unasked. They are
// small enough to be recorded before each command. See [service.expand] for the notation.
const startupFiles = `
	.bashrc .bash_profile .bash_login .bash_logout .bash_aliases .bash_completion .bashrc.d .profile .inputrc
	.zshenv .zprofile .zshrc .zlogin .zlogout .zshrc.d .kshrc .mkshrc .cshrc .tcshrc .login .logout .aliases
	$ZDOTDIR/.zshenv $ZDOTDIR/.zprofile $ZDOTDIR/.zshrc $ZDOTDIR/.zlogin $ZDOTDIR/.zlogout $BASH_ENV $ENV $PYTHONSTARTUP
	config:fish config:nushell config:powershell config:direnv config:starship.toml data:direnv data:bash-completion
	.xprofile .xinitrc .xsession .xsessionrc .pam_environment .forward .tmux.conf .screenrc .direnvrc
	config:autostart config:systemd config:environment.d config:plasma-workspace/env data:systemd data:applications
	data:dbus-1 Library/LaunchAgents .git-templates .hgrc .vimrc .exrc .emacs .gdbinit .psqlrc .curlrc .mavenrc
	.npmrc .yarnrc .yarnrc.yml .pip config:pip config:uv config:go config:pnpm .condarc .Rprofile .gemrc`

// installs hold programs, and the caches from which the user's own tools build them.
const installs = `
	bin .local/bin .local/lib .cache go .cargo .rustup .npm .npm-global .nvm .volta .bun .deno .yarn .m2 .gradle .sdkman
	.pyenv .rbenv .gem .asdf .conda miniconda3 anaconda3 .dotnet .nuget .oh-my-zsh .oh-my-bash .zsh .zprezto .fzf .vim
	.emacs.d .tmux .vscode .vscode-server .claude .codex .gemini .docker .nix-profile Library/Caches Library/pnpm
	config:git config:nvim config:tmux config:mise config:Code data:nvim data:pnpm data:uv data:pipx data:mise data:fnm
	data:fish/vendor_conf.d $XDG_CACHE_HOME $GOPATH $GOBIN $GOMODCACHE $GOCACHE $CARGO_HOME $RUSTUP_HOME $PNPM_HOME`

// expand returns the paths that a list stands for. A name lies in the user's home, unless
// it begins with a variable, or with config: or data:, which are the XDG directories.
// A + stands for a space.
func (s *service) expand(list string) (paths []string) {
	env := s.info.Env.All(launch.FromProcess)
	home := env["HOME"]
	for name := range strings.FieldsSeq(list) {
		dirs := []string{home}
		if rest, ok := strings.CutPrefix(name, "config:"); ok {
			name, dirs = rest, []string{filepath.Join(home, ".config"), env["XDG_CONFIG_HOME"]}
		} else if rest, ok := strings.CutPrefix(name, "data:"); ok {
			name, dirs = rest, []string{filepath.Join(home, ".local/share"), env["XDG_DATA_HOME"]}
		} else if rest, ok := strings.CutPrefix(name, "$"); ok {
			var variable string
			variable, name, _ = strings.Cut(rest, "/")
			dirs = filepath.SplitList(env[variable])
		}
		for _, dir := range dirs {
			if filepath.IsAbs(dir) {
				paths = append(paths, filepath.Join(dir, strings.ReplaceAll(name, "+", " ")))
			}
		}
	}
	return union(paths)
}

// userFiles are the lists above, for this user.
type userFiles struct {
	home                      string
	startup, installs, stores []string
	gitConfigs                []string
	mixed                     []mixedFile
	guard                     *guard.Guard
}

func (s *service) findUserFiles() *userFiles {
	u := &userFiles{
		startup: s.expand(startupFiles), installs: s.expand(installs), stores: s.expand(credentialStores),
		mixed: s.mixedFiles(), gitConfigs: s.globalGitConfigs(),
	}
	if home := s.expand("."); home != nil {
		u.home = s.root(home[0])
	}
	var afterAll sync.Once
	u.guard = guard.New(guard.Options{
		UserHome:      u.home,
		GitConfigs:    s.expand(".gitconfig config:git/config $GIT_CONFIG_GLOBAL $GIT_CONFIG_SYSTEM"),
		Startup:       u.guarded,
		KeepDir:       s.info.HomePath("undone"),
		StampDir:      s.info.HomePath("cache", "unshared"),
		Logger:        s.c.Logger(),
		StartWatchdog: s.startWatchdog,
		Strays: func() bool {
			programs, _ := subprocess.Key.Get(s.c)
			tracker, ok := programs.(subprocess.Tracker)
			if !ok || !tracker.HasConfined() {
				return false
			}
			afterAll.Do(func() { tracker.AfterAll(u.guard.Settle) })
			return true
		},
	})
	return u
}

// watchdogStarter is a subprocess service whose programs run on this machine.
type watchdogStarter interface {
	StartWatchdog(cmd *exec.Cmd) (ended <-chan struct{}, err error)
}

func (s *service) startWatchdog(cmd *exec.Cmd) (<-chan struct{}, error) {
	programs, _ := subprocess.Key.Get(s.c)
	starter, ok := programs.(watchdogStarter)
	if !ok {
		return nil, errors.ErrUnsupported
	}
	return starter.StartWatchdog(cmd)
}

// holdsHome reports whether a path of the user's is writable since the home is, or one of
// its dot directories. An ordinary project that such a path leads into is not frozen for it.
func (u *userFiles) holdsHome(policy sandbox.Policy, path string) bool {
	return u.home != "" && slices.ContainsFunc(policy.Writable, func(root string) bool {
		rest, inHome := strings.CutPrefix(root, u.home)
		isStandard := inHome && (rest == "/.local" || rest == "/.local/share" || rest == "/.config")
		return sandbox.Within(u.home, root) || isStandard && sandbox.Within(path, root)
	})
}

// guarded lists what the guard looks after. Of the installs and stores those are the links
// and the missing ones, since the back end protects the rest.
func (u *userFiles) guarded(policy sandbox.Policy) []string {
	others := slices.DeleteFunc(slices.Concat(u.installs, u.stores), func(path string) bool {
		return !u.holdsHome(policy, path)
	})
	return slices.Concat(u.startup, others)
}

// protectInstalls makes read-only the installs that a writable home would expose.
func (u *userFiles) protectInstalls(v *survey, policy *sandbox.Policy) {
	for _, path := range u.installs {
		if !u.holdsHome(*policy, path) || !exists(path) {
			continue
		}
		if target, _ := v.follow(path); !holdsAny(target, policy.Writable) {
			v.protected, policy.Installs = append(v.protected, target), append(policy.Installs, target)
		}
	}
}

func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return sandbox.Within(path, dir) })
}

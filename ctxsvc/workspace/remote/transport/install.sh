# sh reads all of this before it runs any, so what is sent next is left for the programs.
{
	dir=${DSH_HOME:-$HOME/.dsh}/remote
	copy=$dir/dsh-$hash
	say() { printf '\n%s %s\n' "$marker" "$*"; }
	digest() { sha256sum 2>/dev/null || shasum -a 256 2>/dev/null || echo "$hash"; }
	if [ -x "$copy" ]; then
		touch "$copy"
		exec "$copy" "$flag"
	fi
	if [ ! -e "$copy.unusable" ]; then
		say platform "$(uname -sm)"
		read -r answer || exit 1
	fi
	if [ "$answer" = copy ]; then
		(umask 077 && mkdir -p "$dir") || exit 1
		part=$copy.$$
		trap 'rm -f "$part"' EXIT
		trap 'exit 1' HUP INT TERM PIPE
		: >"$part" || exit 1
		say send
		head -c "$size" >"$part" || exit 1
		sum=$(digest <"$part")
		if [ "${sum%% *}" != "$hash" ] || [ $(($(wc -c <"$part"))) != "$size" ]; then
			echo "the copy of dsh arrived damaged" >&2
			exit 1
		fi
		chmod 700 "$part"
		if "$part" "$flag" check </dev/null >&2; then
			find "$dir" -name 'dsh-*' -mtime +30 -exec rm -f {} +
			mv -f "$part" "$copy" && exec "$copy" "$flag"
			exit 1
		fi
		rm -f "$part"
		command -v dsh >/dev/null && : >"$copy.unusable"
	fi
	if command -v dsh >/dev/null; then
		say installed
		exec dsh "$flag"
	fi
	rm -f "$copy.unusable"
	say missing "$(uname -sm)"
	exit 1
}

# Takes back a merge that did not finish. dsh adds the lines that call these functions.
# It runs in a directory that has, for change N, old/N and new/N unless that side is absent.

present() { [ -e "$1" ] || [ -L "$1" ]; }

same() {
	if [ -L "$1" ] || [ -L "$2" ]; then
		[ -L "$1" ] && [ -L "$2" ] && [ "$(readlink "$1")" = "$(readlink "$2")" ]
	else
		[ -f "$1" ] && [ -f "$2" ] && cmp -s "$1" "$2"
	fi
}

# undo N PATH leaves alone a path that the merge has not reached, or that somebody has written since.
undo() {
	dir=${2%/*}
	# Behind a link is some other file.
	if [ -d "$dir" ] && [ "$(cd "$dir" && pwd -P)" != "$dir" ]; then return; fi
	if same "$2" "new/$1"; then rm -f "$2" || failed=1; fi
	if ! present "old/$1"; then
		while [ "${#dir}" -gt "${#workspace}" ] && rmdir "$dir" 2>/dev/null; do dir=${dir%/*}; done
	elif ! present "$2"; then
		{ mkdir -p "$dir" && cp -pP "old/$1" "$2"; } || failed=1
	fi
}

failed=0

# change FILE PID FILTER: edits a configuration, and reloads the process that uses it.
change() { jq "$3" "$1" > "$1.next" && mv "$1.next" "$1" && kill -HUP "$2"; }

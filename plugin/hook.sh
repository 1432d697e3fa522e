# Runs lorelog's hook or, if the program is missing, says once how to install it.
PATH=$PATH:$HOME/.local/bin
command -v lorelog >/dev/null && exec lorelog plugin-hook
grep -q '"SessionStart"' || exit 0
folder=${CLAUDE_PLUGIN_DATA:-${XDG_CACHE_HOME:-$HOME/.cache}}
mkdir -p "$folder" && mkdir "$folder/lorelog-was-missing" || exit 0
echo '{"systemMessage": "The lorelog plugin needs the lorelog program, and does nothing without it. Run `uv tool install git+URL`, with the address that you added the plugin from."}'

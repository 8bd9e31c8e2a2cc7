//! Runs the libraries in a bare Lua state.

mod advisories;
mod behaviour;

use mlua_sys::*;

use crate::lua::{self, State};

struct Lua(State);

#[allow(unsafe_code)]
impl Lua {
    fn new() -> Lua {
        // SAFETY: the state is new, and has no memory limit to make these raise.
        unsafe {
            let state = luaL_newstate();
            luaL_openlibs(state);
            super::open(state);
            Lua(state)
        }
    }

    /// The string or number that a script returns, or its error.
    fn run(&self, source: &str) -> String {
        // SAFETY: the script runs in a protected call, which leaves one value either way.
        unsafe {
            super::reset(self.0);
            if luaL_loadbuffer(self.0, source.as_ptr().cast(), source.len(), c"=test".as_ptr()) == 0 {
                lua_pcall(self.0, 0, 1, 0);
            }
            let result =
                String::from_utf8_lossy(lua::to_bytes(self.0, -1).unwrap_or(b"no text")).into_owned();
            lua_settop(self.0, 0);
            result
        }
    }
}

#[allow(unsafe_code)]
impl Drop for Lua {
    fn drop(&mut self) {
        // SAFETY: this is the state's only owner.
        unsafe { lua_close(self.0) }
    }
}

/// Each line is a script, ` => `, and the values that it returns or its error. All run in one state.
#[track_caller]
fn check(transcript: &str) {
    let lua = Lua::new();
    lua.run(
        "function show(...) local t = {...} for i = 1, select('#', ...) do t[i] = tostring(t[i]) end
        return table.concat(t, ' ') end",
    );
    for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (script, expected) = line.split_once(" => ").expect("the line has an arrow");
        let result = lua.run(&format!("return show((function() {script} end)())"));
        assert_eq!(result.trim_start_matches("test:1: "), expected, "{script}");
    }
}

#[test]
fn generated_and_damaged_inputs_give_results_or_errors() {
    let script = include_str!("generated.lua");
    // A round makes about ten calls.
    let rounds = std::env::var("FUZZ_CASES").map_or(500, |cases| cases.parse::<u64>().unwrap() / 10);
    for library in ["cjson", "cmsgpack", "struct", "bit"] {
        let outcomes = Lua::new().run(&format!(
            "ARGV = {{'{library}', 1, {rounds}}}
            local lines = table.concat((function() {script} end)())
            return (lines:find(' gives ') and 'results') .. (lines:find(' raises ') and ' and errors')"
        ));
        assert_eq!(outcomes, "results and errors", "{library}");
    }
}

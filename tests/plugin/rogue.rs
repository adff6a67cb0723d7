//! Builds small plugins in WebAssembly's text format, to misbehave in one way each.

use gr::plugin::{Limits, Plugins};
use tempfile::NamedTempFile;
use wit_component::{StringEncoding, embed_component_metadata};
use wit_parser::Resolve;

const WORLD: &str = "
package test:rogue;
world rogue {
    include gr:strategy/plugin@0.1.0;
    export gr:strategy/negatives@0.1.0;
    export gr:strategy/constraints@0.1.0;
    import wasi:clocks/monotonic-clock@0.2.0;
    import wasi:cli/environment@0.2.0;
    import wasi:filesystem/preopens@0.2.0;
    import wasi:random/random@0.2.0;
    import wasi:sockets/tcp-create-socket@0.2.0;
    import wasi:sockets/udp-create-socket@0.2.0;
}
package wasi:io@0.2.0 { interface poll { resource pollable; } }
package wasi:clocks@0.2.0 {
    interface monotonic-clock {
        use wasi:io/poll@0.2.0.{pollable};
        now: func() -> u64;
        subscribe-duration: func(when: u64) -> pollable;
    }
}
package wasi:cli@0.2.0 { interface environment { get-environment: func() -> list<tuple<string, string>>; } }
package wasi:filesystem@0.2.0 {
    interface types { resource descriptor; }
    interface preopens { use types.{descriptor}; get-directories: func() -> list<tuple<descriptor, string>>; }
}
package wasi:sockets@0.2.0 {
    interface network {
        enum ip-address-family { ipv4, ipv6 }
        enum error-code {
            unknown, access-denied, not-supported, invalid-argument, out-of-memory, timeout, concurrency-conflict,
            not-in-progress, would-block, invalid-state, new-socket-limit, address-not-bindable, address-in-use,
            remote-unreachable, connection-refused, connection-reset, connection-aborted, datagram-too-large,
            name-unresolvable, temporary-resolver-failure, permanent-resolver-failure,
        }
    }
    interface tcp { resource tcp-socket; }
    interface udp { resource udp-socket; }
    interface tcp-create-socket {
        use network.{error-code, ip-address-family};
        use tcp.{tcp-socket};
        create-tcp-socket: func(address-family: ip-address-family) -> result<tcp-socket, error-code>;
    }
    interface udp-create-socket {
        use network.{error-code, ip-address-family};
        use udp.{udp-socket};
        create-udp-socket: func(address-family: ip-address-family) -> result<udp-socket, error-code>;
    }
}
package wasi:random@0.2.0 { interface random { get-random-u64: func() -> u64; } }";

/// `pick` returns the result at 128: one list (at 144) of one unit (at 160). `infer` returns that
/// at 256: one list (272) of one part (280) with one constraint (304), whose confidence is at 376.
const MODULE: &str = r#"(module
    (import "gr:strategy/log@0.1.0" "write" (func $log (param i32 i32)))
    (import "gr:strategy/corpus@0.1.0" "related" (func $related (param i32 i32 i32)))
    (import "wasi:clocks/monotonic-clock@0.2.0" "now" (func $now (result i64)))
    (import "wasi:clocks/monotonic-clock@0.2.0" "subscribe-duration" (func $sleep (param i64) (result i32)))
    (import "wasi:cli/environment@0.2.0" "get-environment" (func $environment (param i32)))
    (import "wasi:filesystem/preopens@0.2.0" "get-directories" (func $folders (param i32)))
    (import "wasi:random/random@0.2.0" "get-random-u64" (func $random (result i64)))
    (import "wasi:sockets/tcp-create-socket@0.2.0" "create-tcp-socket" (func $tcp (param i32 i32)))
    (import "wasi:sockets/udp-create-socket@0.2.0" "create-udp-socket" (func $udp (param i32 i32)))
    (memory (export "memory") 40)
    (global $free (mut i32) (i32.const 1024))
    (data (i32.const 0) "\40\00\00\00\05")
    (data (i32.const 64) "rogue\1b[2J\n")
    (data (i32.const 132) "\90\00\00\00\01\00\00\00\00\00\00\00\a0\00\00\00\01")
    (data (i32.const 160) "\01")
    (data (i32.const 260) "\10\01\00\00\01\00\00\00\00\00\00\00\18\01\00\00\01\00\00\00")
    (data (i32.const 288) "\30\01\00\00\01")
    (data (i32.const 304) "\40\00\00\00\05")
    (func (export "cabi_realloc") (param i32 i32 i32 i32) (result i32)
        (global.get $free)
        (global.set $free (i32.and (i32.add (global.get $free) (i32.add (local.get 3) (i32.const 7))) (i32.const -8))))
    (func (export "gr:strategy/describe@0.1.0#about") (result i32) (i32.const 0))
    (func (export "gr:strategy/describe@0.1.0#configure") (param i32 i32) (result i32) (i32.const 32))
    (func (export "gr:strategy/negatives@0.1.0#pick") (param i32 i32 i32 i32) (result i32) (call $act) (i32.const 128))
    (func (export "gr:strategy/constraints@0.1.0#infer") (param i32 i32) (result i32) (call $act) (i32.const 256))
    (func $act ACT)
    EXTRA)"#;

/// A core module that runs `act` in each call, with `extra` among its definitions.
pub fn file(act: &str, extra: &str, version: &str) -> NamedTempFile {
    let versioned = |text: &str| text.replace("@0.1.0", &format!("@{version}"));
    let wit = ["types", "imports", "exports", "worlds"]
        .map(|name| std::fs::read_to_string(format!("{}/wit/{name}.wit", env!("CARGO_MANIFEST_DIR"))).unwrap());
    let header = "package gr:strategy@0.1.0;";
    let mut resolve = Resolve::default();
    resolve.push_str("gr.wit", &versioned(&format!("{header}{}", wit.concat().replace(header, "")))).unwrap();
    let package = resolve.push_str("rogue.wit", &versioned(WORLD)).unwrap();
    let world = resolve.select_world(&[package], None).unwrap();

    let mut module = wat::parse_str(versioned(MODULE).replace("ACT", act).replace("EXTRA", extra)).unwrap();
    embed_component_metadata(&mut module, &resolve, world, StringEncoding::UTF8).unwrap();
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, module).unwrap();
    file
}

/// Writes `rogue.wasm` in the folder.
pub fn save(act: &str, folder: &std::path::Path) {
    std::fs::copy(file(act, "", "0.1.0"), folder.join("rogue.wasm")).unwrap();
}

pub fn load(act: &str, extra: &str, limits: &Limits) -> anyhow::Result<Plugins> {
    super::load(&[file(act, extra, "0.1.0").path().to_str().unwrap()], "", limits)
}

/// Code that writes a number to memory, to spoil a result.
pub fn store(address: u32, number: u32) -> String {
    format!("(i32.store (i32.const {address}) (i32.const {number}))")
}

//! Sharing through Debian's `docker-registry`, on loopback and behind a password.

use std::fs::{self, File};
use std::process::{Child, Command};
use std::time::Duration;

use super::user::User;
use crate::in_project;

struct Registry {
    process: Child,
    host: String,
}

impl Registry {
    fn start(user: &User) -> Self {
        let settings = "{version: 0.1, http: {addr: '127.0.0.1:0'}, storage: {filesystem: {rootdirectory: blobs}}, \
                        auth: {htpasswd: {realm: test, path: passwords}}}";
        fs::write(user.folder.join("registry.yml"), settings).unwrap();
        fs::write(user.folder.join("passwords"), "legal:$2b$04$jNLCrcULJgrUzZ/QKqEv1uyfEZXznHaFDUm2NwoqMcnfAcLymEM/C")
            .unwrap();
        let log = File::create(user.folder.join("registry.log")).unwrap();
        let mut command = Command::new("docker-registry");
        command.args(["serve", "registry.yml"]).current_dir(&user.folder).stdout(log.try_clone().unwrap()).stderr(log);
        let mut registry = Self { process: command.spawn().unwrap(), host: String::new() };
        let listening = |_| {
            std::thread::sleep(Duration::from_millis(50));
            let log = fs::read_to_string(user.folder.join("registry.log")).unwrap();
            Some(log.split_once("listening on ")?.1.split_once('"')?.0.into())
        };
        registry.host = (0..400).find_map(listening).expect("the registry should start");
        registry
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).unwrap();
    }
}

#[test]
#[ignore = "needs docker-registry: source .ci/tools"]
fn a_plugin_is_pushed_pinned_and_then_used_offline() {
    let (author, user) = (User::new(), User::new());
    let registry = Registry::start(&author);
    let tag = format!("oci://{}/legal/courts:1.0", registry.host);
    let (pull, run) = (format!("plugin pull {tag}"), format!("run --plugin {tag}"));
    let lock = || fs::read_to_string(user.folder.join("gr.lock")).unwrap();
    let forget = || fs::remove_dir_all(user.folder.join("cache/gr/plugins")).unwrap();

    author.gr(&format!("plugin push metadata {tag}"), 2, &["401", "docker login"]);
    author.log_in(&registry.host);
    let pushed = author.gr(&format!("plugin push metadata {tag}"), 0, &[&tag]);
    let digest = pushed.split_once("sha256:").unwrap().1.trim();

    user.log_in(&registry.host);
    user.set_up_a_run();
    user.gr(&format!("{pull}1"), 2, &["no such plugin"]);
    user.gr(&run, 0, &["Pinned", &format!("sha256:{}  {tag}", &digest[..12])]);
    assert!(lock().contains(&format!("\"{tag}\" = \"sha256:{digest}\"")));
    user.gr(&format!("{pull} --out courts.wasm"), 0, &[digest]);
    assert!(
        fs::read(user.folder.join("courts.wasm")).unwrap()
            == fs::read(in_project("plugins/dist/metadata.wasm")).unwrap()
    );
    user.gr(&format!("{pull} --out cases.jsonl"), 2, &["cannot write cases.jsonl"]);

    fs::copy(in_project("plugins/dist/atomic.wasm"), user.folder.join(format!("cache/gr/plugins/{digest}.wasm")))
        .unwrap();
    user.gr(&run, 2, &["has changed since gr.lock pinned it", &pull]);
    user.gr(&pull, 0, &[]);

    author.gr(&format!("plugin push extracts {tag}"), 2, &["--force"]);
    author.gr(&format!("plugin push extracts {tag} --force"), 0, &[]);
    user.gr(&run, 0, &[&digest[..12]]);
    forget();
    user.gr(&run, 2, &["its tag has moved", digest]);
    user.gr(&pull, 2, &["--update"]);
    user.gr(&format!("{pull} --update"), 0, &[]);
    assert!(!lock().contains(digest));

    drop(registry);
    user.gr(&run, 0, &[&tag]);
    forget();
    fs::write(user.folder.join("gr.lock"), "a search never reads this").unwrap();
    user.gr("search lease", 0, &["[lease-"]);
}

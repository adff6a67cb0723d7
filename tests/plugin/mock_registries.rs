//! Scripted registries on loopback, for what a real one does not do: tokens, redirects and lies.

use std::sync::mpsc::Receiver;

use serde_json::json;
use sha2::{Digest, Sha256};

use super::server::{heard, ok, serve};
use super::user::{SECRET, User};

const ATOMIC: &[u8] = include_bytes!("../../plugins/dist/atomic.wasm");

/// Wants a token, from itself or from `token_service`, and sends people to `storage` for the component.
fn registry(token_service: Option<String>, storage: String) -> (String, Receiver<String>) {
    serve(move |own, head| {
        let blob = |kind| json!({ "mediaType": kind, "size": 1, "digest": format!("sha256:{}", hex::encode(Sha256::digest(ATOMIC))) });
        let realm = token_service.as_deref().unwrap_or(own);
        if head.starts_with("GET /token") {
            ok(r#"{"token": "granted"}"#)
        } else if !head.contains("Bearer granted") {
            (format!("401 No\r\nwww-authenticate: Bearer realm=\"http://{realm}/token\",service=\"test\""), Vec::new())
        } else if head.contains("/manifests/") {
            ok(json!({ "config": blob("application/vnd.wasm.config.v0+json"), "layers": [blob("application/wasm")] })
                .to_string())
        } else {
            (format!("307 Elsewhere\r\nlocation: http://{storage}/blob"), Vec::new())
        }
    })
}

#[test]
fn credentials_go_only_to_their_own_registry() {
    let (elsewhere, told_elsewhere) =
        serve(|_, head| if head.starts_with("GET /token") { ok(r#"{"access_token": "granted"}"#) } else { ok(ATOMIC) });
    let (own, told_own) = registry(None, elsewhere.clone());
    let user = User::new();
    user.log_in(&own);
    user.gr(&format!("plugin pull oci://{own}/courts"), 0, &[]);
    let told = heard(&told_own);
    assert!(told.contains(SECRET) && told.contains("scope=repository%3Acourts%3Apull&service=test"), "{told}");

    let (strangers, told_strangers) = registry(None, elsewhere.clone());
    user.gr(&format!("plugin pull oci://{strangers}/courts"), 0, &[]);
    assert!(!heard(&told_strangers).contains("Basic"));

    let (delegating, _) = registry(Some(elsewhere.clone()), elsewhere);
    user.log_in(&delegating);
    user.gr(&format!("plugin pull oci://{delegating}/courts"), 0, &[]);
    let told = heard(&told_elsewhere);
    assert!(told.contains("GET /token") && told.contains("GET /blob") && !told.contains("authorization"), "{told}");
}

#[test]
fn what_a_registry_sends_is_checked() {
    let mut user = User::new();
    let (lying, _) = registry(None, serve(|_, _| ok("\0asm")).0);
    user.gr(&format!("plugin pull oci://{lying}/courts"), 2, &["sent other bytes"]);
    user.gr(&format!("plugin pull oci://{lying}/courts@sha256:{}", "0".repeat(64)), 2, &["other bytes than sha256:00"]);
    let (image, _) = serve(|_, _| ok(r#"{"manifests": []}"#));
    user.gr(&format!("plugin pull oci://{image}/courts"), 2, &["no WebAssembly component"]);
    let (rude, _) = serve(|_, _| ("403 No".into(), r#"{"errors": [{"message": "\u001b[2J"}]}"#.into()));
    user.gr(&format!("plugin pull oci://{rude}/courts"), 2, &[r"\u{1b}[2J"]);
    user.environment.push(("GR_LIMITS", "file_mib=0".into()));
    user.gr(&format!("plugin pull oci://{lying}/courts"), 2, &["file_mib = 0"]);
    assert!(!user.folder.join("gr.lock").exists());
}

#[test]
fn a_bad_address_or_lock_is_refused_before_any_request() {
    let (user, (host, told)) = (User::new(), serve(|_, _| ok("")));
    user.gr(&format!("plugin pull {host}/courts"), 2, &["does not start with oci://"]);
    user.gr(&format!("plugin pull oci://{host}/../courts"), 2, &["the name \"../courts\""]);
    user.gr(&format!("plugin pull oci://{host}/courts@sha256:12"), 2, &["64 hex digits"]);
    let refusal = user.gr(&format!("plugin pull oci://legal:open-sesame@{host}/courts"), 2, &["no password"]);
    assert!(!refusal.contains("sesame"));
    std::fs::write(user.folder.join("gr.lock"), format!("plugins.'oci://{host}/courts:1' = 'sha256:../../x'")).unwrap();
    user.gr(&format!("plugin inspect oci://{host}/courts:1"), 2, &["cannot read gr.lock"]);
    assert_eq!(heard(&told), "");
}

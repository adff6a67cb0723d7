//! A component in the Wasm OCI artifact layout, which wkg reads and writes too.

use anyhow::Result;
use reqwest::header::LOCATION;
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Digest;
use super::client::{Client, Request};
use crate::plugin::{Limits, Plugin};

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";

#[derive(Deserialize)]
struct Manifest {
    config: Blob,
    layers: [Blob; 1],
}

/// A manifest may also list `urls` to fetch a blob from. They are never followed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Blob {
    media_type: String,
    digest: Digest,
    size: usize,
}

/// The digest of the component that the client's reference names, if the registry has one there.
pub fn find(client: &mut Client) -> Result<Option<Digest>> {
    let wanted = client.reference.digest.as_ref();
    let name = wanted.map_or_else(|| client.reference.tag.clone(), Digest::to_string);
    let request = Request::new(Method::GET, client.url(&format!("manifests/{name}"))?, MANIFEST, &[]);
    let response = client.send(&request)?;
    if response.status == StatusCode::NOT_FOUND {
        return Ok(None);
    }
    let body = client.accepted(response)?.body;
    if let Some(digest) = wanted {
        verify(client, &body, digest)?;
    }
    match serde_json::from_slice(&body) {
        Ok(Manifest { config, layers: [layer] }) if config.media_type == CONFIG && layer.media_type == LAYER => {
            Ok(Some(layer.digest))
        }
        _ => Err(client.refuse("what the registry has there is no WebAssembly component", "check its name and tag")),
    }
}

pub fn download(client: &mut Client, digest: &Digest, limits: &Limits) -> Result<Vec<u8>> {
    let request = Request::new(Method::GET, client.url(&format!("blobs/{digest}"))?, "*/*", &[]);
    let response = client.send(&Request { most_bytes: limits.file_bytes(), ..request })?;
    let bytes = client.accepted(response)?.body;
    limits.check_file(&bytes).map_err(|cause| client.refuse(cause, "raise the limit if you expected this"))?;
    verify(client, &bytes, digest)?;
    Ok(bytes)
}

pub fn upload(client: &mut Client, plugin: &Plugin, component: &[u8]) -> Result<()> {
    let layer = upload_blob(client, LAYER, component)?;
    let (imports, exports) = plugin.imports_and_exports();
    let config = json!({
        // A fixed time, so that the same plugin always has the same manifest.
        "created": "1970-01-01T00:00:00Z",
        "architecture": "wasm",
        "os": "wasip2",
        "layerDigests": [layer.digest],
        "component": { "imports": imports, "exports": exports },
    });
    let config = upload_blob(client, CONFIG, config.to_string().as_bytes())?;
    let manifest = json!({ "schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer] });
    let url = client.url(&format!("manifests/{}", client.reference.tag))?;
    let response = client.send(&Request::new(Method::PUT, url, MANIFEST, manifest.to_string().as_bytes()))?;
    client.accepted(response).map(drop)
}

fn upload_blob(client: &mut Client, media_type: &str, bytes: &[u8]) -> Result<Blob> {
    const BYTES: &str = "application/octet-stream";
    let (digest, uploads) = (Digest::of(bytes), client.url("blobs/uploads/")?);
    let response = client.send(&Request::new(Method::POST, uploads.clone(), BYTES, &[]))?;
    let mut url = uploads.join(client.accepted(response)?.header(LOCATION))?;
    url.query_pairs_mut().append_pair("digest", &digest.to_string());
    let response = client.send(&Request::new(Method::PUT, url, BYTES, bytes))?;
    client.accepted(response)?;
    Ok(Blob { media_type: media_type.into(), digest, size: bytes.len() })
}

fn verify(client: &Client, bytes: &[u8], digest: &Digest) -> Result<()> {
    if Digest::of(bytes) != *digest {
        return Err(client.refuse(format!("the registry sent other bytes than {digest}"), "push the plugin again"));
    }
    Ok(())
}

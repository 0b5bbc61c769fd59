//! Pictures that are too large, or never end.

use serde_json::json;

use super::network::{cause, serve_http, still_picture};

pub(super) fn multipart(jpeg: &[u8], count: usize) -> (&'static str, Vec<u8>) {
    let part = [b"--cut\r\nContent-Type: image/jpeg\r\n\r\n", jpeg, b"\r\n"].concat();
    let head = "200 OK\r\nContent-Type: multipart/x-mixed-replace;boundary=cut";
    (head, part.repeat(count))
}

/// The cause for a picture in a stream, and for the same one alone.
fn causes(jpeg: Vec<u8>) -> [String; 2] {
    let answers = [
        multipart(&jpeg, 2),
        ("200 OK\r\nContent-Type: image/jpeg", jpeg),
    ];
    answers.map(|answer| cause(json!({ "uri": serve_http(None, move |_| answer.clone()).0 })))
}

#[test]
fn a_picture_that_never_ends_is_refused() {
    let mut jpeg = still_picture(0).1;
    jpeg.truncate(jpeg.len() - 2);
    jpeg.extend(vec![0x55; 34 << 20]);
    for cause in causes(jpeg) {
        assert!(cause.contains("over the limit of 32 MiB"), "{cause}");
    }
}

#[test]
fn a_picture_with_too_many_pixels_is_refused() {
    let mut jpeg = still_picture(0).1;
    let header = jpeg.windows(2).position(|it| it == [0xff, 0xc0]).unwrap();
    jpeg[header + 5..header + 9].copy_from_slice(&30000u16.to_be_bytes().repeat(2));
    for cause in causes(jpeg) {
        assert!(
            cause.contains("30000x30000 is over the limit of 36 megapixels"),
            "{cause}"
        );
    }
}

#[test]
fn a_ca_file_is_not_read_past_its_limit() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 32).unwrap();
    for (path, words) in [
        (file.path(), "over the limit of 1 MiB"),
        ("/dev/zero".as_ref(), "not a regular file"),
    ] {
        let cause = cause(json!({ "uri": "https://127.0.0.1:1/", "ca-file": path }));
        assert!(cause.contains(words), "{cause}");
    }
}

//! HTTP itself, and the limits that keep a scrape from waiting.

use std::io::{Read, Write};
use std::net::TcpStream;

use loadwatch::base::time::HOUR;

use super::{Site, assert_has};
use crate::support::{Home, PATIENCE, ago};

fn begin(site: &Site, bytes: &str) -> TcpStream {
    let mut stream = TcpStream::connect(("127.0.0.1", site.agent.port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(bytes.as_bytes()).unwrap();
    stream
}

fn status_line(stream: &mut TcpStream) -> String {
    let mut line = [0; 12];
    stream.read_exact(&mut line).unwrap();
    String::from_utf8_lossy(&line).into()
}

#[test]
fn only_get_and_head_are_served() {
    let home = Home::new();
    let site = Site::open(&home, &["status"]);
    for path in ["/", "/metrics", "/-/healthy", "/-/ready"] {
        let head = site.send("HEAD", path, &[]);
        assert_eq!((head.status, head.body.len()), (200, 0), "{path}");
        assert_has(&head.head, &["content-length: ", "default-src 'none'", "nosniff"]);
        assert_has(&site.send("POST", path, &[]).head, &[" 405 ", "allow: get, head"]);
    }
}

#[test]
fn a_scrape_is_compressed_only_for_a_client_that_accepts_that() {
    let home = Home::new();
    let site = Site::open(&home, &["status"]);
    let (zipped, mut text) = (site.send("GET", "/metrics", &["Accept-Encoding: br, gzip"]), String::new());
    assert_has(&zipped.head, &["content-encoding: gzip", "vary: accept-encoding", "text/plain; version=0.0.4"]);
    flate2::read::GzDecoder::new(&zipped.body[..]).read_to_string(&mut text).unwrap();
    assert_has(&text, &["loadwatch_build_info"]);
    assert_has(&site.send("GET", "/metrics", &["Accept-Encoding: gzip;q=0"]).text(), &["loadwatch_build_info"]);
}

#[test]
fn an_oversized_head_is_refused() {
    let home = Home::new();
    let site = Site::open(&home, &["status"]);
    let mut stream = begin(&site, &format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "x".repeat(32 << 10)));
    assert_eq!(status_line(&mut stream), "HTTP/1.1 431");
}

#[test]
fn silent_connections_give_way_to_a_scrape() {
    let home = Home::new();
    let site = Site::open(&home, &["status"]);
    let mut silent: Vec<_> = (0..200).map(|_| begin(&site, "GET / HTTP/1.1\r\n")).collect();
    assert_has(&site.page("/metrics"), &["loadwatch_build_info"]);
    // The newest is still served, so the scrape did not wait for them to time out.
    let newest = silent.last_mut().unwrap();
    newest.write_all(b"\r\n").unwrap();
    assert_eq!(status_line(newest), "HTTP/1.1 200");
    let is_closed = |stream: &mut TcpStream| {
        stream.set_nonblocking(true).unwrap();
        !stream.read(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };
    assert!(silent[..199].iter_mut().map(is_closed).filter(|closed| *closed).count() >= 200 - 128);
}

#[test]
fn downloads_that_nobody_reads_hold_up_no_scrape_or_page() {
    let home = Home::new();
    let mut run = home.job().columns(&["NOTES"]).at(ago(HOUR)).start().unwrap();
    let notes = "n".repeat(100_000);
    for _ in 0..150 {
        run.fail_row(&[&notes], "refused").unwrap();
    }
    run.close().unwrap();
    let site = Site::logged_in(&home, &[home.config("")]);
    let run = site.last_run();
    let request = format!("GET {run}/failed.csv HTTP/1.1\r\n{}\r\n\r\n", site.login.as_ref().unwrap());
    let mut unread: Vec<_> = (0..6).map(|_| begin(&site, &request)).collect();
    unread.iter_mut().for_each(|stream| assert_eq!(status_line(stream), "HTTP/1.1 200"));
    assert_has(&site.page("/metrics"), &["loadwatch_rows_failed_total"]);
    assert_has(&site.page("/syncs/contacts"), &["150 rows"]);
    assert_has(&site.page(&run), &["nnn…"]);
    assert_eq!(site.get(&format!("{run}/failed.csv?code=NONE")).status, 200);
}

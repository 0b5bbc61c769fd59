//! A real RTSP server on loopback that shows the generated walker, and misbehaves on request.
#![allow(dead_code, reason = "the tests and the soak benchmark each use a part")]

use std::net::{Shutdown, TcpStream};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use gst::glib;
use gst::glib::translate::{ToGlibPtr, from_glib_none};
use gst_rtsp_server::prelude::*;
use gst_rtsp_server::{
    RTSPAuth, RTSPClient, RTSPMedia, RTSPMediaFactory, RTSPServer, RTSPToken, gst_rtsp,
};

use super::footage::{self, Scene};

const ROLE: &str = "viewer";

pub struct Settings<'a> {
    pub size: (i32, i32),
    /// Frames a second.
    pub rate: u32,
    pub h265: bool,
    /// Offer an audio stream before the video.
    pub audio: bool,
    /// User name and password, asked for by digest.
    pub login: Option<(&'a str, &'a str)>,
    /// A PEM file with a key and a certificate, for `rtsps`.
    pub identity: Option<&'a Path>,
    /// In frames.
    pub keyframe_interval: u32,
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self {
            size: (160, 90),
            rate: 10,
            h265: false,
            audio: false,
            login: None,
            identity: None,
            keyframe_interval: 10,
        }
    }
}

/// What the test changes and observes while the camera runs.
#[derive(Default)]
pub struct Controls {
    pub size: (i32, i32),
    /// Sockets stay open and no video is sent.
    pub silent: bool,
    /// Ends the stream that is playing, once.
    pub end_stream: bool,
    /// Added to every RTP timestamp.
    pub timestamp_shift_s: i32,
    /// The packets of this frame, counted from 0, get lost.
    pub lost_frame: Option<usize>,
    pub connections: usize,
    /// When each frame of the latest connection left the encoder.
    pub sent: Vec<Instant>,
}

pub struct Camera {
    server: RTSPServer,
    main_loop: glib::MainLoop,
    listener: Option<glib::Source>,
    scheme: &'static str,
    port: i32,
    controls: Arc<Mutex<Controls>>,
    sockets: Arc<Mutex<Vec<Arc<TcpStream>>>>,
}

impl Camera {
    pub fn start(settings: &Settings) -> Self {
        gst::init().unwrap();
        let controls = Arc::new(Mutex::new(Controls {
            size: settings.size,
            ..Controls::default()
        }));
        let factory = RTSPMediaFactory::new();
        factory.set_launch(&launch_line(settings));
        factory.connect_media_configure({
            let (rate, controls) = (settings.rate, controls.clone());
            move |_, media| drive(media, rate, &controls)
        });
        let server = RTSPServer::new();
        server.set_address("127.0.0.1");
        server.set_service("0");
        if let Some((username, password)) = settings.login {
            require_login(&server, &factory, username, password);
        }
        if let Some(identity) = settings.identity {
            require_tls(&server, &factory, identity);
        }
        server.mount_points().unwrap().add_factory("/sub", factory);
        let sockets = Arc::default();
        server.connect_client_connected({
            let sockets = Arc::clone(&sockets);
            move |_, client| keep_socket(client, &sockets)
        });

        let main_loop = glib::MainLoop::new(Some(&glib::MainContext::new()), false);
        thread::spawn({
            let main_loop = main_loop.clone();
            move || main_loop.run()
        });
        let mut camera = Self {
            server,
            main_loop,
            listener: None,
            scheme: settings.identity.map_or("rtsp", |_| "rtsps"),
            port: 0,
            controls,
            sockets,
        };
        camera.come_back();
        camera.port = camera.server.bound_port();
        camera
    }

    pub fn uri(&self) -> String {
        format!("{}://127.0.0.1:{}/sub", self.scheme, self.port)
    }

    pub fn port(&self) -> u16 {
        self.port as u16
    }

    pub fn controls(&self) -> std::sync::MutexGuard<'_, Controls> {
        self.controls.lock().unwrap()
    }

    /// Closes every connection. `RTSPClient::close` would free it under the server's own thread.
    pub fn hang_up(&self) {
        for socket in self.sockets.lock().unwrap().drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
        }
    }

    /// Closes the port too.
    pub fn go_away(&mut self) {
        if let Some(listener) = self.listener.take() {
            listener.destroy();
        }
        self.hang_up();
    }

    pub fn come_back(&mut self) {
        let listener = self
            .server
            .create_source(gst_rtsp_server::gio::Cancellable::NONE)
            .unwrap();
        listener.attach(Some(&self.main_loop.context()));
        self.listener = Some(listener);
    }
}

impl Drop for Camera {
    fn drop(&mut self) {
        self.go_away();
        self.main_loop.quit();
    }
}

/// For as long as the client is connected.
fn keep_socket(client: &RTSPClient, sockets: &Arc<Mutex<Vec<Arc<TcpStream>>>>) {
    // SAFETY: a client that has just connected has a connection, which no other thread uses yet.
    let socket: gio::Socket = unsafe {
        let connection =
            gst_rtsp_server::ffi::gst_rtsp_client_get_connection(client.to_glib_none().0);
        from_glib_none(gst_rtsp::ffi::gst_rtsp_connection_get_read_socket(
            connection,
        ))
    };
    let socket = Arc::new(socket.as_fd().try_clone_to_owned().unwrap().into());
    sockets.lock().unwrap().push(Arc::clone(&socket));
    let (sockets, socket) = (sockets.clone(), Arc::downgrade(&socket));
    client.connect_closed(move |_| {
        (sockets.lock().unwrap()).retain(|other| Arc::as_ptr(other) != socket.as_ptr());
    });
}

fn launch_line(settings: &Settings) -> String {
    let encoder = if settings.h265 {
        "videoconvert ! video/x-raw,format=I420 ! x265enc speed-preset=ultrafast tune=zerolatency \
         key-int-max=10 option-string=pools=none:log-level=0 ! rtph265pay"
            .to_owned()
    } else {
        format!("{} ! rtph264pay", footage::H264)
    };
    let interval = format!("key-int-max={}", settings.keyframe_interval);
    let encoder = encoder.replace("key-int-max=10", &interval);
    let audio = if settings.audio {
        "audiotestsrc is-live=true ! alawenc ! rtppcmapay name=pay0"
    } else {
        ""
    };
    format!(
        "( {audio} appsrc name=in is-live=true do-timestamp=true format=time caps={} ! videoscale \
         ! capsfilter name=size ! {encoder} config-interval=-1 name=pay{} )",
        footage::caps(settings.rate),
        u8::from(settings.audio),
    )
}

fn require_login(server: &RTSPServer, factory: &RTSPMediaFactory, username: &str, password: &str) {
    let auth = RTSPAuth::new();
    auth.set_supported_methods(gst_rtsp::RTSPAuthMethod::Digest);
    auth.add_digest(
        username,
        password,
        &RTSPToken::builder()
            .field("media.factory.role", ROLE)
            .build(),
    );
    admit_role(server, factory, &auth);
}

fn require_tls(server: &RTSPServer, factory: &RTSPMediaFactory, identity: &Path) {
    let auth = RTSPAuth::new();
    auth.set_tls_certificate(Some(&gio::TlsCertificate::from_file(identity).unwrap()));
    auth.set_default_token(Some(
        &mut RTSPToken::builder()
            .field("media.factory.role", ROLE)
            .build(),
    ));
    admit_role(server, factory, &auth);
}

fn admit_role(server: &RTSPServer, factory: &RTSPMediaFactory, auth: &RTSPAuth) {
    server.set_auth(Some(auth));
    let role = gst::Structure::builder(ROLE)
        .field("media.factory.access", true)
        .field("media.factory.construct", true);
    factory.add_role_from_structure(&role.build());
}

/// Feeds one connection's pipeline, in real time from the start of the scene.
fn drive(media: &RTSPMedia, rate: u32, controls: &Arc<Mutex<Controls>>) {
    let bin: gst::Bin = media.element().downcast().unwrap();
    let input: gst_app::AppSrc = bin.by_name("in").unwrap().downcast().unwrap();
    let size_filter = bin.by_name("size").unwrap();
    let payloader = bin.by_name("pay1").or(bin.by_name("pay0")).unwrap();
    {
        let mut controls = controls.lock().unwrap();
        controls.connections += 1;
        controls.sent.clear();
    }
    tamper_with_packets(&payloader, controls);

    let (controls, scene) = (controls.clone(), Scene::new());
    let (mut index, mut size, mut due) = (0, (0, 0), Instant::now());
    let on_need = move |input: &gst_app::AppSrc, _| {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        due = (due + Duration::from_secs(1) / rate).max(Instant::now());
        let mut controls = controls.lock().unwrap();
        if std::mem::take(&mut controls.end_stream) {
            let _ = input.end_of_stream();
            return;
        }
        if size != controls.size {
            size = controls.size;
            let caps = gst::Caps::builder("video/x-raw")
                .field("width", size.0)
                .field("height", size.1);
            size_filter.set_property("caps", caps.build());
        }
        let frame = scene.frame(f64::from(index) / f64::from(rate));
        index += 1;
        let _ = input.push_buffer(gst::Buffer::from_mut_slice(frame));
    };
    input.set_callbacks(
        gst_app::AppSrcCallbacks::builder()
            .need_data(on_need)
            .build(),
    );
}

fn tamper_with_packets(payloader: &gst::Element, controls: &Arc<Mutex<Controls>>) {
    const RTP_CLOCK_HZ: i32 = 90_000;
    let controls = controls.clone();
    let input = payloader.static_pad("sink").unwrap();
    let on_frame = {
        let controls = controls.clone();
        move |_: &gst::Pad, info: &mut gst::PadProbeInfo| {
            let mut controls = controls.lock().unwrap();
            if controls.silent {
                info.take_buffer();
                return gst::PadProbeReturn::Handled;
            }
            controls.sent.push(Instant::now());
            gst::PadProbeReturn::Ok
        }
    };
    input.add_probe(gst::PadProbeType::BUFFER, on_frame);

    let packets = gst::PadProbeType::BUFFER | gst::PadProbeType::BUFFER_LIST;
    payloader
        .static_pad("src")
        .unwrap()
        .add_probe(packets, move |_, info| {
            let controls = controls.lock().unwrap();
            if controls
                .lost_frame
                .is_some_and(|lost| lost + 1 == controls.sent.len())
            {
                info.take_buffer();
                info.take_buffer_list();
                return gst::PadProbeReturn::Handled;
            }
            let ticks = controls.timestamp_shift_s * RTP_CLOCK_HZ;
            let shift = |packet: &mut gst::BufferRef| {
                let mut field = [0; 4];
                packet.copy_to_slice(4, &mut field).unwrap();
                let shifted = u32::from_be_bytes(field).wrapping_add_signed(ticks);
                packet.copy_from_slice(4, &shifted.to_be_bytes()).unwrap();
            };
            match &mut info.data {
                Some(gst::PadProbeData::Buffer(packet)) => shift(packet.make_mut()),
                Some(gst::PadProbeData::BufferList(list)) => {
                    let list = list.make_mut();
                    (0..list.len()).for_each(|index| shift(list.get_mut(index).unwrap()));
                }
                _ => {}
            }
            gst::PadProbeReturn::Ok
        });
}

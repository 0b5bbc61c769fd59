//! The image under its Compose file, and the DaemonSet on a real API server.

use std::fs::File;
use std::process::{Child, Command};
use std::time::Instant;

use crate::support::broker::{Broker, free_port};
use crate::support::camera::{Camera, Settings};
use crate::support::{Scratch, wait_for};

const FILES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/packaging/container");
/// The images that the make target builds: as it is shipped, and with PoCL on top.
const SHIPPED: &str = "localhost/flowsentry-test:shipped";
const WITH_POCL: &str = "localhost/flowsentry-test:pocl";
/// On open files and on processes. Podman would ask for more than some machines allow.
const LIMIT: u32 = 4096;
const NODE: &str = "gate.north.example";

/// The words of `line` as a command in `folder`.
fn command(folder: &Scratch, line: &str) -> Command {
    let mut words = line.split_whitespace();
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(folder.path(""));
    command
}

/// Its standard output, or if it fails, its standard error.
fn output_of(mut command: Command) -> Result<String, String> {
    let output = command.output().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    match output.status.success() {
        true => Ok(text(&output.stdout)),
        false => Err(text(&output.stderr)),
    }
}

/// Ends with the test.
struct Server(Child);

impl Server {
    fn start(folder: &Scratch, line: &str) -> Self {
        let log = File::options().append(true).create(true).clone();
        let log = log.open(folder.path("servers.log")).unwrap();
        Self(command(folder, line).stderr(log).spawn().unwrap())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The Compose file on Podman's engine, with the page on loopback and no device.
struct Project {
    folder: Scratch,
    port: u16,
    _engine: Server,
}

impl Project {
    fn new(variables: &str) -> Self {
        let (folder, port) = (Scratch::new(), free_port());
        std::fs::copy(format!("{FILES}/compose.yaml"), folder.path("compose.yaml")).unwrap();
        folder.write(
            "compose.override.yaml",
            format!(
                "services:\n flowsentry:\n  devices: !reset []\n  \
                 ulimits: {{nofile: {LIMIT}, nproc: {LIMIT}}}"
            ),
        );
        folder.write("flowsentry.env", variables);
        folder.write(
            ".env",
            format!(
                "COMPOSE_PROJECT_NAME=flowsentry-test-{port}\nFLOWSENTRY_IMAGE={WITH_POCL}\n\
                 FLOWSENTRY_LISTEN=127.0.0.1\nFLOWSENTRY_PORT={port}\nRENDER_GID=105"
            ),
        );
        let socket = folder.path("engine");
        let line = format!("podman system service --time 0 unix://{}", socket.display());
        let project = Self {
            _engine: Server::start(&folder, &line),
            folder,
            port,
        };
        wait_for("the engine", || project.compose("ps").ok());
        project
    }

    fn compose(&self, line: &str) -> Result<String, String> {
        let mut compose = command(&self.folder, &format!("docker-compose {line}"));
        let socket = self.folder.path("engine");
        compose.env("DOCKER_HOST", format!("unix://{}", socket.display()));
        output_of(compose)
    }

    fn inside(&self, line: &str) -> Result<String, String> {
        self.compose(&format!("exec -T flowsentry {line}"))
    }

    fn wait_for_log(&self, words: &str, times: usize) {
        wait_for(words, || {
            (self.compose("logs").unwrap().matches(words).count() >= times).then_some(())
        });
    }

    fn status_of(&self, path: &str) -> String {
        let url = format!("http://127.0.0.1:{}{path}", self.port);
        let answer = self.inside(&format!("curl --silent --head {url}")).unwrap();
        answer.split(' ').nth(1).unwrap().to_owned()
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        eprintln!("{}", self.compose("logs").unwrap_or_default());
        let _ = self.compose("down --volumes");
    }
}

#[test]
#[ignore = "make test-image"]
fn the_image_takes_a_camera_to_a_crossing_with_a_read_only_root() {
    let (mut camera, broker) = (Camera::start(&Settings::default()), Broker::start());
    let subscriber = broker.subscribe("flowsentry/#");
    let variables = format!(
        "FLOWSENTRY__NODE={NODE}\nFLOWSENTRY__MQTT__URL={}\nFLOWSENTRY__CLIPS={{}}\n\
         FLOWSENTRY__CAMERAS__YARD__URI={}\n\
         FLOWSENTRY__CAMERAS__YARD__LINES__GATE='{{from = [0.5, 1], to = [0.5, 0]}}'",
        broker.url(),
        camera.uri()
    );
    let project = Project::new(&variables);
    project.compose("up --detach").unwrap();
    let crossing = subscriber.wait_for_event(|event| event["type"] == "line_cross");
    assert_eq!([&crossing["node"], &crossing["line"]], [NODE, "gate"]);
    println!("{crossing}");

    let process = project.inside("cat /proc/1/status").unwrap();
    for line in [
        "Uid:\t8420\t8420",
        "CapBnd:\t0000000000000000",
        "NoNewPrivs:\t1",
    ] {
        assert!(process.contains(line), "{process}");
    }
    let mounts = project.inside("findmnt --options ro --mountpoint /");
    assert!(mounts.is_ok(), "{mounts:?}");
    // Podman adds a /tmp and a /run, which Docker and Kubernetes do not.
    let elsewhere = project.inside("find /tmp /var/tmp /run /dev/shm -user 8420");
    assert_eq!(elsewhere.unwrap(), "");
    let caches = project.inside("ls cache/flowsentry/kernels cache/gstreamer-1.0");
    assert!(caches.unwrap().contains("registry"));

    // The DaemonSet's probes must pass while a camera is away.
    camera.go_away();
    subscriber.wait_for_event(|event| event["type"] == "camera_offline");
    let statuses = ["/healthz", "/metrics"].map(|path| project.status_of(path));
    assert_eq!(statuses, ["503", "200"]);

    project.inside("flowsentry backup saved.tar.gz").unwrap();
    project.inside("flowsentry restore saved.tar.gz").unwrap();
    project.wait_for_log("the page is at", 2);

    let began = Instant::now();
    project.compose("stop").unwrap();
    println!("stopped in {:?}", began.elapsed());
    let stopped = project.compose("ps --all --format {{.ExitCode}}");
    assert_eq!(stopped.unwrap().trim(), "0");
    project.compose("down").unwrap();
    project.compose("up --detach").unwrap();
    let events = project.inside("flowsentry events").unwrap();
    assert!(events.contains(crossing["id"].as_str().unwrap()));
}

#[test]
#[ignore = "make test-image"]
fn the_shipped_image_has_whole_gpu_drivers_and_does_not_fall_to_the_cpu() {
    let folder = Scratch::new();
    let run = |options: &str, arguments: &str| {
        let line = format!(
            "podman run --rm --network none --read-only --ulimit nofile={LIMIT} \
             --ulimit nproc={LIMIT} --env FLOWSENTRY__NODE=box {options} {SHIPPED} {arguments}"
        );
        output_of(command(&folder, &line))
    };
    let refusal = run("", "").unwrap_err();
    assert!(refusal.contains("no OpenCL device"), "{refusal}");

    // A Mali's kernels, through all of rusticl but the GPU's own back end.
    let as_mali = "--env RUSTICL_ENABLE=llvmpipe --env FLOWSENTRY_KERNEL_SHAPE=direct";
    let report = run(as_mali, "doctor").unwrap();
    assert!(report.contains("the kernels run on llvmpipe"), "{report}");
    assert!(!report.contains("Clover"), "{report}");
    if cfg!(target_arch = "x86_64") {
        folder.write("empty.cl", "kernel void empty() {}");
        let options = "--volume ./empty.cl:/empty.cl:ro --entrypoint ocloc";
        run(options, "compile -device adln -file /empty.cl").unwrap();
    }
}

#[test]
#[ignore = "make test-image"]
fn kubernetes_admits_the_manifest_and_makes_pods_for_a_labelled_node() {
    let folder = Scratch::new();
    let [store, peer, api] = [(); 3].map(|()| format!("127.0.0.1:{}", free_port()));
    output_of(command(&folder, "openssl genrsa -out accounts.key")).unwrap();
    folder.write("tokens.csv", "test,admin,admin,system:masters");
    let (_, port) = api.split_once(':').unwrap();
    let _servers = [
        format!(
            "etcd --listen-client-urls http://{store} --advertise-client-urls http://{store} \
             --listen-peer-urls http://{peer}"
        ),
        format!(
            "kube-apiserver --etcd-servers http://{store} --bind-address 127.0.0.1 \
             --secure-port {port} --advertise-address 127.0.0.1 --endpoint-reconciler-type none \
             --cert-dir . --token-auth-file tokens.csv --service-account-issuer https://{api} \
             --service-account-key-file accounts.key --service-account-signing-key-file accounts.key"
        ),
    ]
    .map(|line| Server::start(&folder, &line));
    folder.write(
        "kubeconfig",
        format!(
            "clusters: [{{name: c, cluster: {{server: 'https://{api}', certificate-authority: apiserver.crt}}}}]\n\
             users: [{{name: u, user: {{token: test}}}}]\n\
             contexts: [{{name: x, context: {{cluster: c, user: u, namespace: flowsentry}}}}]\n\
             current-context: x"
        ),
    );
    let kubectl = |line: &str| {
        let options = "--kubeconfig kubeconfig --cache-dir cache --warnings-as-errors";
        output_of(command(&folder, &format!("kubectl {options} {line}")))
    };
    wait_for("the API server", || kubectl("get --raw /readyz").ok());
    let _controllers = Server::start(
        &folder,
        "kube-controller-manager --kubeconfig kubeconfig --secure-port 0 --leader-elect=false \
         --controllers daemonset,serviceaccount",
    );

    let node = format!("{{apiVersion: v1, kind: Node, metadata: {{name: {NODE}}}}}");
    folder.write("node.yaml", format!("---\n{node}"));
    folder.write(&format!("{NODE}.toml"), "");
    std::fs::copy(format!("{FILES}/k3s.yaml"), folder.path("k3s.yaml")).unwrap();
    for line in [
        "apply --validate=strict --filename k3s.yaml --filename node.yaml",
        &format!("create secret generic nodes --from-file {NODE}.toml"),
        &format!("taint node {NODE} node.kubernetes.io/not-ready-"),
        &format!("label node {NODE} flowsentry=enabled"),
    ] {
        kubectl(line).unwrap();
    }
    wait_for("a pod of each DaemonSet", || {
        let nodes = kubectl("get pods --output jsonpath={..matchFields..values}").unwrap();
        (nodes.matches(NODE).count() == 2).then_some(())
    });
}

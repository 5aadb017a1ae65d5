import base64
import io
import random
from urllib.parse import quote

import pytest

from envdoctor.bundles.logfiles import copy_log
from envdoctor.snapshot.scrubbing.identity import Identity
from envdoctor.snapshot.scrubbing.scrubber import Scrubber

ALICE = Identity(["/gpfs/people/amartin"], ["amartin"], ["gpu-17.corp.example"])
SECRET = "Zq8vN3xWp7Lk2RtY5mBc9HdF4sJg6AeU1oIi"


def scrub(text, identity=ALICE, **variables):
    return Scrubber(variables=variables, identity=identity).text(text)


@pytest.mark.parametrize(
    "line",
    [
        "https://me:{}@pypi.example/simple",
        "https://{}@github.com/org/repo.git",
        "https://me@corp.example:{}@pypi.example/simple",
        "https://me:a/{}@pypi.example/simple",
        "redis://:{}@cache:6379",
        "pkg @ git+ssh://me:{}@host/x.git",
        "next=https%3A%2F%2Fme%3A{}%40host",
        "https://conda.example/t/{}/channel",
        "https://bucket.example/m.onnx?X-Amz-Signature={}&X-Amz-Expires=60",
        "https://blob.example/m?sv=1&sig={}",
        "https://api.example/v1?key={}",
        "https://hooks.slack.com/services/T0/B0/{}",
        "Authorization: Basic {}",
        "curl -H 'Authorization: token {}' example.com",
        "{{'Proxy-Authorization': 'Digest a, b={}'}}",
        "[('authorization', 'Basic {}')]",
        "Cookie: a=b; session={}",
        "X-Api-Key: {}",
        "PRIVATE-TOKEN: {}",
        "sending Bearer {}",
        "export AWS_SECRET_ACCESS_KEY=a/b+{}",
        "SECRET_KEY_BASE={}",
        "PGPASSWORD={} psql",
        "DB_PASS={}",
        "GITHUB_PAT={}",
        "Server=db;Uid=me;Pwd={};",
        "password = 'two words {}'",
        'password="a \\" {}"',
        'password="never closed {}',
        "password=a,b;{}",
        "os.environ['HF_TOKEN'] = '{}'",
        '{{"clientSecret": "{}"}}',
        '{{\\"api_key\\": \\"{}\\"}}',
        "wandb.api_key: {}",
        "API key: {}",
        "max_token=5,password={}",
        "/run/secrets/token: password={}",
        "/mnt/token={}/lib",
        "//registry.example/:_authToken={}",
        "train.py --hf-token {} --epochs 3",
        "train.py --password={}",
        "['train.py', '--api-key', '{}']",
        "curl -u me:{} example.com",
        "docker login -u me -p {} registry.example",
        "machine example.com login me password {}",
        "wandb login {}",
        'wandb.login(key="{}")',
        "wandb.login(relogin=True, key='{}')",
        'login("{}")',
        "{{'pwd': '{}'}}",
        "connect(user='bob', pwd='{}')",
        'os.environ.setdefault("API_KEY", "{}")',
        "[('x-api-key', '{}')]",
        "Step 3/9 : ENV NGC_API_KEY {}",
        "setenv HF_TOKEN {}",
        "- name: DB_PASSWORD\n  value: {}",
        '12:00 - name: DB_PASSWORD\r\n12:00   value: "{}"\r',
        "- name: DB_PASSWORD\n  value: |\n    {}",
        '{{"name": "DB_PASSWORD", "value": "{}"}}',
        '"name": "DB_PASSWORD",\n    "value": "{}"',
        '<add key="ApiKey" value="{}"/>',
        "<password>{}</password>",
        "  api_key ........ {}",
        "Looking in indexes: https://example.com/{}/acme/, https://example.com/simple",
        "https://example.com/api/v1/{}/simple",
        'api_key: str = "{}"',
        "token: Optional[str] = '{}'",
        "auth=('bob', '{}')",
        "auth=HTTPBasicAuth('bob', 'a){}')",
        '"api_keys": ["{0}", "{0}"]',
        '"api_keys": [\n  "{0}",\n  "{0}"\n]',
        "api_keys:\n  - {0}\n  - {0}",
        "aws configure set aws_secret_access_key {}",
        "\x1b[1mtoken\x1b[0m=\x1b[32m{}\x1b[0m",
        "hf_{}",
        "/data/ghp_{}/lib",
        "first\\nglpat-{}",
        "sk-proj-{}",
        "nvapi-{}",
        "xoxb-12-{}",
        "AIza{}",
        "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.{}",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\n{}\n-----END RSA PRIVATE KEY-----",
        '"-----BEGIN PRIVATE KEY-----\\n{}\\n-----END PRIVATE KEY-----\\n"',
        "12:00 -----BEGIN OPENSSH PRIVATE KEY-----\r\n12:00 {0}\r\n12:00 {0}\r",
    ],
)
def test_a_secret_goes_and_the_lines_around_it_stay(line):
    text = f"before\n{line.format(SECRET)}\nafter"
    scrubbed = scrub(text)
    assert SECRET[:8] not in scrubbed and SECRET[-8:] not in scrubbed
    assert scrubbed.startswith("before\n") and scrubbed.endswith("\nafter")
    assert scrubbed.count("\n") == text.count("\n")
    assert scrub(scrubbed) == scrubbed


@pytest.mark.parametrize("password", ["hunter2", "sunshine", "nvidia"])
@pytest.mark.parametrize(
    "line",
    [
        "password: {}",
        "python train.py db.password={} lr=1e-3",
        "spark.hadoop.fs.s3a.secret.key={}",
        "client_secret:\n  {}",
        "passwords:\n  - {0}\n  - {0}",
        "│ db_password        │ {}  │",
        "DB_PASSWORD\t{}",
        "redis://:ab/{}@cache:6379/0",
        "http_proxy=bob:{}@proxy:8080",
        "+ echo {} | docker login --password-stdin",
        "train.py --password {} --epochs 3",
        "['train.py', '--password', '{}']",
        "ENV DB_PASSWORD {}",
        "- name: DB_PASSWORD\n  value: {}",
        '{{"name": "DB_PASSWORD", "value": "{}"}}',
        'os.environ.setdefault("DB_PASSWORD", "{}")',
        "<password>{}</password>",
        "auth=('bob', '{}')",
        "mysql -u bob -p{}",
        "Authorization: Bearer {}",
        "Cookie: a=b; session={}",
        "password={}: refused",
        "Invalid API key '{}'",
        "Password for bob: {}",
        "machine example.com login bob password {}",
    ],
)
def test_a_weak_password_goes_by_its_context(line, password):
    assert password not in scrub(line.format(password))


@pytest.mark.parametrize(
    "line",
    [
        "cuDNN 9.1.0.70, TensorRT 10.16.1.11, driver 535.104.05, torch 2.5.1+cu124",
        "google-auth==2.3.0 secretstorage==3.3 tokenizers==0.19.1 google-auth: 2.3.0",
        "max_tokens=512 pad_token_id=0 num_token=5 use_auth_token=True token=None",
        "KeyError: 'weight' for key=lambda, 1200 tokens/s, token_type_ids: int64, past_key_values: 3",
        "libsecret-1.so.0: cannot open shared object file",
        "/opt/token:/opt/auth:/usr/lib",
        "/opt/secrets: No such file or directory",
        "undefined symbol: cudaMalloc@libcudart.so.11.0, memcpy@@GLIBC_2.14, f@VERS_1.so",
        "image@sha256:0123456789abcdef0123456789abcdef git@github.com:org/repo.git",
        "https://example.com:8080/@scope/package",
        'batch.get(key="input_ids") columns: ["token", "label", "text"], <token> is unknown',
        "{'PWD': '/srv/app'} PWD=/srv/app pwd: error retrieving current directory",
        "- name: BATCH_SIZE\n  value: large\n- name: DB_PASSWORD\n  valueFrom:",
        "ENV TOKENIZERS_PARALLELISM off, use_auth_token ........ False, loading token ... done",
        "https://example.com/org/repo/commit/0123456789abcdef0123456789abcdef01234567",
        "RuntimeError: Failed to generate token: CUDA out of memory. Tried to allocate 2.00 GiB",
        "reading the password: No such file or directory, loading token: libcublas.so.11: cannot open",
        "y = x@self.weight + q@k.T + a@self.net, scipy.io, threading.local, torch.distributed.internal",
        "login(token=token), connect(password=args.password), token = next_token(x), eos_token='</s>'",
        "undefined symbol: _ZN3c104cuda9SetDeviceEi, _ZNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE",
        "_ZTSFRN2at6TensorERKS0_St8optionalIdES1_E _Z3RNNIdddL14cudnnRNNMode_t0ELi768ELi1ELi5ELi5ELi24E",
        "numpy.libs/libscipy_openblas64_-56d6093b.so, 3204bda914b7f2c6f497__mypyc.cpython-311-x86_64-linux-gnu.so",
        "flash_attn-2.6.3+cu123torch2.4cxx11abiFALSE-cp310-cp310-linux_x86_64.whl 2.1.0a0+32f93b1c7d9e4f60a",
        "pytorch=2.1.0=py3.10_cuda11.8_cudnn8.7.0_0 numpy=1.26.4=py311h08b1b3b_0",
        "frame #3: + 0x57 (0x7f3a5c2b1d47 in libc10.so) ip 00007f3a5c2b1d40, 7f3a5c2b1000-7f3a5c2f2000 r-xp",
        "sm80_xmma_fprop_implicit_gemm_f16f16_f16f32_f32_nhwckrsc_nhwc_tilesize128x128x32_stage4",
        "cudnnGetConvolutionBackwardFilterAlgorithm_v7 HTTPBasicAuthHandler UniformQuantizedDotHybrid",
        "loss=0.12345678901234567890123456789 at 1700000000123456789, /opt/ComfyUI/ComfyUI_Ex/main.py",
        "linked against TensorRT 10.3.0.26, nvidia-curand-cu12==10.3.5.147, /opt/TensorRT-10.3.0.26/lib",
        "listening on 127.0.0.1:8000, 0.0.0.0:80 and [::1]:80 at 12:30:45, PCI 0000:3b:00.0",
        "see https://pytorch.org/docs/stable/notes/cuda.html and https://github.com/org/repo/issues/1",
        "/data/models/m.onnx /mnt/data/checkpoints/last.pt /run/user/1000 site-packages/torch/utils/data/x.py",
        "https://example.com/Qwen2-VL-7B-Instruct/Wav2Vec2ForPreTraining/manylinux2014_x86_64/",
        "srun: error: Unable to allocate resources: Invalid account",
        "docker run -u 1000:1000 -p 80:80",
        "GPU-5f3c1a2b-0000-1111-2222-333344445555 signal: 11, first pass: done",
        "/opt/home/libx.so.1 /rootfs/lib /var/root/lib c10::token::parse",
        "task-specific-finetuning-of-a-model --token-file /run/x",
    ],
)
def test_what_is_no_secret_stays(line):
    assert scrub(line, Identity(["/root"], ["root"], ["localhost"])) == line


def test_a_variables_secret_goes_in_any_spelling():
    value = 'c0rrect horse/"battery"+9'
    spellings = [
        value,
        quote(value, safe=""),
        value.replace('"', '\\"'),
        base64.b64encode(value.encode()).decode(),
    ]
    for spelling in spellings:
        assert len(scrub(f"x{spelling}x", MY_SERVICE_TOKEN=value)) < len("xREDACTEDx") + 5
    assert scrub("tried hunter2 twice", PIP_INDEX_URL="https://me:hunter2@x") == "tried REDACTED twice"


@pytest.mark.parametrize("value", ["1", "false", "4096", "9.1.0.70", "nvidia", "/usr/lib", "required"])
def test_a_variable_with_an_ordinary_value_blanks_nothing(value):
    text = "1 false 4096 9.1.0.70 /usr/lib/nvidia/cu13 is required"
    assert scrub(text, SOME_TOKEN=value) == text


@pytest.mark.parametrize(
    "text, expected",
    [
        ("/gpfs/people/amartin/venv/bin/python", "/home/user/venv/bin/python"),
        ("-L/gpfs/people/amartin:/scratch/amartin_runs", "-L/home/user:/scratch/user_runs"),
        ("amartin@gpu-17:~$ hostname: GPU-17.corp.example", "user@host:~$ hostname: host"),
        ("job of amartin died on gpu-17, not on gpu-170", "job of user died on host, not on gpu-170"),
        ("/home/bob/a /home/eve/a /home/bob/b", "/home/user2/a /home/user3/a /home/user2/b"),
        (r"C:\Users\Bob\a /mnt/c/Users/Bob", r"C:\Users\user2\a /mnt/c/Users/user2"),
        ("n04:812:812 [0] NCCL INFO Bootstrap", "host2:812:812 [0] NCCL INFO Bootstrap"),
        ("srun: error: gpu-node-9: task 0: Killed", "srun: error: host2: task 0: Killed"),
        ("srun: error: n[01-04],m7: tasks 0-4: Killed", "srun: error: host2: tasks 0-4: Killed"),
        ("JOB 1 ON gpu-node-9 CANCELLED, STEP 1.0 ON n2", "JOB 1 ON host2 CANCELLED, STEP 1.0 ON host3"),
        ("  host      : n04.cluster.example", "  host      : host2"),
        ("10.0.3.7:29500 lost 192.168.1.20, 10.0.3.7 too", "ip:29500 lost ip2, ip too"),
        (
            "cuDNN 9.1.0.70 via eth0:10.1.0.70<0> fe80::1ff:fe23:4567%eth0",
            "cuDNN 9.1.0.70 via eth0:ip<0> ip2%eth0",
        ),
        ("tcp://trainer-0:1 db.acme.com a-1.ec2.internal", "tcp://host2:1 host3 host4"),
        ("HTTPSConnectionPool(host='wiki.acme.de', port=1)", "HTTPSConnectionPool(host='host2', port=1)"),
        ("Mar  1 10:00:00 rig7 kernel: NVRM: Xid", "Mar  1 10:00:00 host2 kernel: NVRM: Xid"),
        (
            "/scratch/bob/a /mnt/data/eve/a /nfs/people/bob",
            "/scratch/user2/a /mnt/data/user3/a /nfs/people/user2",
        ),
        ("/x/y/jlee/miniconda3/bin /x/y/jlee/src", "/x/y/user2/miniconda3/bin /x/y/user2/src"),
        ("/home/amartin/a /gpfs/people/amartin/a /home/Amartin", "/home/user2/a /home/user/a /home/user3"),
        ("ssh -p 22 bob@gpu7, connect to [gpu7]:29500", "ssh -p 22 user2@host2, connect to [host2]:29500"),
        ("[bob@login1 src]$ mail eve.l@corp.example", "[user2@host2 src]$ mail user3@host3"),
    ],
)
def test_names_get_pseudonyms(text, expected):
    assert scrub(text) == expected
    assert scrub(expected) == expected


@pytest.mark.parametrize("name", ["nvidia", "ubuntu", "root", "torch", "cuda", "lib", "max"])
def test_an_ordinary_word_goes_only_where_it_is_a_name(name):
    identity = Identity([f"/home/{name}"], [name], [name])
    kept = "/site-packages/nvidia/cu13/lib torch 2.1 on ubuntu, root cause, cuda:0, max 5, torch@2.1"
    assert scrub(kept, identity) == kept
    named = f"/home/{name}/x USER={name} uid=5({name}) {name}@{name}:~$ on host {name}"
    assert scrub(named, identity) == "/home/user/x USER=user uid=5(user) user@host:~$ on host host"


@pytest.mark.parametrize("home", ["/", "/usr", "/tmp", "/usr/lib"])
def test_a_system_folder_as_home_stays(home):
    assert scrub("/usr/lib/libc.so.6 /tmp/x /", Identity([home], [], [])) == "/usr/lib/libc.so.6 /tmp/x /"


def test_a_short_name_goes_from_paths():
    scrubbed = scrub("/data/sam/env/lib/site-packages/sam/x.so sam", Identity([], ["sam"], []))
    assert scrubbed == "/data/user/env/lib/site-packages/sam/x.so sam"


@pytest.mark.parametrize("name", ["ada", "max", "xavier", "thor"])
def test_a_name_that_the_tables_know_goes_from_paths(name):
    kept = "RTX 6000 Ada, Jetson AGX Xavier, Thor, min/max"
    scrubbed = scrub(f"/data/{name}/m.onnx runs/{name}/m.onnx {kept}", Identity([], [name], []))
    assert scrubbed == f"/data/user/m.onnx runs/user/m.onnx {kept}"


def test_a_name_and_its_value_are_not_parted_between_blocks():
    name = b"- name: DB_PASSWORD\n"
    log = b"\n".rjust((1 << 20) - len(name), b".") + name + f"  value: {SECRET}\n".encode()
    copy = io.BytesIO()
    copy_log(io.BytesIO(log), "log", copy, Scrubber(identity=ALICE))
    assert copy.getvalue().endswith(name + b"  value: REDACTED\n")


def test_no_text_gets_a_control_code_through_or_loses_a_line():
    pieces = [
        "token",
        "=",
        '"',
        "\\",
        "\x1b",
        "[",
        "]",
        "\n",
        "\r",
        "\x9b",
        "İ",
        "@",
        "://",
        "/home/",
        "a",
        " ",
    ]
    generator, scrubber = random.Random(0), Scrubber(identity=ALICE)
    for _ in range(2000):
        text = "".join(generator.choices(pieces, k=20))
        scrubbed = scrubber.text(text)
        assert scrubbed.count("\n") == text.count("\n") and not {"\x1b", "\x9b"} & set(scrubbed)

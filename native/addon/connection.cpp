// The addon's one class: a JavaScript environment's connection to a sampler.
#include <napi.h>

#include <set>

#include "../sampler/registry.h"
#include "decode.h"
#include "encoder.h"
#include "waker.h"

namespace gpuscope {
namespace {

class Connection : public Napi::ObjectWrap<Connection> {
 public:
  // (library: string | samplerId: number, onWake). A string opens a new sampler; a number joins one.
  explicit Connection(const Napi::CallbackInfo& info) : ObjectWrap(info), owner_(info[0].IsString()) {
    sampler_ = owner_ ? std::make_shared<Sampler>() : FindSampler(DecodeInt(info[0]));
    if (!sampler_) throw Napi::Error::New(info.Env(), "The monitor has been closed.");
    waker_ = Waker::Create(info[1].As<Napi::Function>());
    // Hooks run newest first, so this one runs while the waker's function is still whole.
    napi_add_env_cleanup_hook(info.Env(), OnEnvironmentEnd, this);
    hooked_ = true;
    if (!owner_) return;
    sampler_id_ = RegisterSampler(sampler_);
    sampler_->Open(info[0].As<Napi::String>(), waker_);
  }

  ~Connection() override { Disconnect(); }

  static Napi::Function Define(Napi::Env env) {
    return DefineClass(env, "Connection",
                       {
                           InstanceMethod<&Connection::SamplerId>("samplerId"),
                           InstanceMethod<&Connection::GetOpening>("opening"),
                           InstanceMethod<&Connection::Select>("select"),
                           InstanceMethod<&Connection::Locate>("locate"),
                           InstanceMethod<&Connection::Subscribe>("subscribe"),
                           InstanceMethod<&Connection::Take>("take"),
                           InstanceMethod<&Connection::Unsubscribe>("unsubscribe"),
                           InstanceMethod<&Connection::SetJobPids>("setJobPids"),
                           InstanceMethod<&Connection::ReadJobTags>("readJobTags"),
                           InstanceMethod<&Connection::AddMark>("mark"),
                           InstanceMethod<&Connection::MarkEdge>("markEdge"),
                           InstanceMethod<&Connection::Refresh>("refresh"),
                           InstanceMethod<&Connection::FinishedTicket>("finishedTicket"),
                           InstanceMethod<&Connection::Records>("records"),
                           InstanceMethod<&Connection::KeepAlive>("keepAlive"),
                           InstanceMethod<&Connection::Close>("close"),
                           InstanceMethod<&Connection::ResponsiveThreads>("responsiveThreads"),
                           StaticMethod<&Connection::NowMs>("nowMs"),
                       });
  }

 private:
  using Info = const Napi::CallbackInfo&;

  static Napi::Value Number(Info info, double value) { return Napi::Number::New(info.Env(), value); }
  static Napi::Value NowMs(Info info) { return Number(info, static_cast<double>(UnixUs(NowNs())) / 1000); }

  Napi::Value SamplerId(Info info) { return Number(info, sampler_id_); }

  Napi::Value GetOpening(Info info) {
    const std::optional<Opening> opening = sampler_->opening();
    return opening ? encoder_.EncodeOpening(info.Env(), *opening) : info.Env().Undefined();
  }

  Napi::Value Select(Info info) {
    return Number(
        info, static_cast<double>(sampler_->Select(DecodeArray<unsigned>(info[0], DecodeUnsigned), waker_)));
  }

  void Locate(Info info) {
    const auto text = [](const Napi::Value& value) { return value.As<Napi::String>().Utf8Value(); };
    sampler_->Locate(DecodeArray<std::string>(info[0], text), waker_);
  }

  Napi::Value Subscribe(Info info) {
    const int id = sampler_->Subscribe(DecodeStreamConfig(info[0]), waker_);
    stream_ids_.insert(id);
    return Number(info, id);
  }

  Napi::Value Take(Info info) {
    return encoder_.EncodeDelivery(info.Env(), sampler_->Take(DecodeInt(info[0]), info[1].ToBoolean()));
  }

  Napi::Value Unsubscribe(Info info) {
    const int id = DecodeInt(info[0]);
    stream_ids_.erase(id);
    return encoder_.EncodeDelivery(info.Env(), sampler_->Unsubscribe(id));
  }

  void SetJobPids(Info info) {
    sampler_->SetJobPids(DecodeInt(info[0]), DecodeArray<uint32_t>(info[1], DecodeUnsigned));
  }

  void ReadJobTags(Info /*info*/) { sampler_->ReadJobTags(); }

  void AddMark(Info info) { sampler_->AddMark(DecodeInt(info[0]), DecodeMark(info[1])); }

  Napi::Value MarkEdge(Info info) {
    const uint64_t ticket =
        sampler_->MarkEdge(DecodeInt(info[0]), DecodeArray<Mark>(info[1], DecodeMark), waker_);
    return Number(info, static_cast<double>(ticket));
  }

  Napi::Value Refresh(Info info) {
    return Number(info, static_cast<double>(sampler_->Refresh(DecodeInt(info[0]), waker_)));
  }

  Napi::Value FinishedTicket(Info info) {
    return Number(info, static_cast<double>(sampler_->finished_ticket()));
  }

  Napi::Value Records(Info info) { return Encoder::EncodeRecords(info.Env(), sampler_->Records()); }

  void KeepAlive(Info info) { waker_->KeepLoopAlive(info.Env(), info[0].ToBoolean()); }

  void Close(Info /*info*/) { Disconnect(); }

  Napi::Value ResponsiveThreads(Info info) {
    return Number(info, owner_ ? sampler_->ResponsiveThreads() : 0);
  }

  static void OnEnvironmentEnd(void* data) {
    auto* connection = static_cast<Connection*>(data);
    connection->hooked_ = false;  // A hook must not remove itself.
    connection->Disconnect();
  }

  // The one way to stop, however the end comes. Safe to repeat, and never waits for a thread.
  void Disconnect() {
    if (hooked_) napi_remove_env_cleanup_hook(Env(), OnEnvironmentEnd, this);
    hooked_ = false;
    if (!waker_) return;
    for (const int id : stream_ids_) sampler_->Unsubscribe(id);
    stream_ids_.clear();
    if (owner_) sampler_->Stop(false);
    waker_->Close();
  }

  const bool owner_;
  bool hooked_ = false;
  int sampler_id_ = 0;
  std::shared_ptr<Sampler> sampler_;
  std::shared_ptr<Waker> waker_;
  std::set<int> stream_ids_;
  Encoder encoder_;
};

Napi::Object Initialize(Napi::Env env, Napi::Object exports) {
  exports["Connection"] = Connection::Define(env);
  return exports;
}

}  // namespace
}  // namespace gpuscope

using gpuscope::Initialize;
NODE_API_MODULE(gpuscope, Initialize)

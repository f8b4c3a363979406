// An OpenNI2 driver that plays an Xtion, with the pictures that openni.py writes to the file `feed`.
// It starts as awkwardly as the real one: mirrored, unregistered, and in a mode that nobody wants.

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define XN_NEW(type, ...) new type(__VA_ARGS__)
#define XN_DELETE(pointer) delete pointer
#include <Driver/OniDriverAPI.h>

namespace {
using namespace oni::driver;

// The feed holds this, then depth (uint16), then colour (RGB888).
struct FeedHeader {
    uint64_t timestamp_us;
    uint32_t width, height;
};

const int UNREGISTERED_SHIFT_DIVISOR = 40;  // depth lies a fortieth of the width to one side until registered
const float HORIZONTAL_FOV_RAD = 1.0226f, VERTICAL_FOV_RAD = 0.7966f;

OniVideoMode depth_modes[] = {{ONI_PIXEL_FORMAT_DEPTH_1_MM, 160, 120, 30},
                              {ONI_PIXEL_FORMAT_DEPTH_1_MM, 320, 240, 30},
                              {ONI_PIXEL_FORMAT_DEPTH_1_MM, 640, 480, 30}};
OniVideoMode colour_modes[] = {{ONI_PIXEL_FORMAT_RGB888, 320, 240, 30}, {ONI_PIXEL_FORMAT_RGB888, 640, 480, 30}};
OniSensorInfo sensors[] = {{ONI_SENSOR_DEPTH, 3, depth_modes}, {ONI_SENSOR_COLOR, 2, colour_modes}};

// The feed lies beside this driver, of which each emulated camera has its own copy.
std::string feed_path() {
    Dl_info library;
    dladdr(sensors, &library);
    std::string path = library.dli_fname;
    return path.substr(0, path.rfind('/')) + "/feed";
}

bool plugged_in() { return access(feed_path().c_str(), R_OK) == 0; }

template <class Value> OniStatus answer(const Value& value, void* data, int* size) {
    if (*size != sizeof value) return ONI_STATUS_BAD_PARAMETER;
    memcpy(data, &value, sizeof value);
    return ONI_STATUS_OK;
}

class Stream : public StreamBase {
public:
    Stream(const OniSensorInfo& sensor, const std::atomic<int>& registration)
        : sensor(sensor), registration(registration), mode(sensor.pSupportedVideoModes[0]) {}
    ~Stream() override { stop(); }

    OniStatus start() override {
        // Both follow the file and not its name, so a stream stays dead once the camera has been unplugged.
        feed = open(feed_path().c_str(), O_RDONLY | O_CLOEXEC);
        if (feed < 0) return ONI_STATUS_NO_DEVICE;
        changes = inotify_init1(IN_CLOEXEC);
        if (inotify_add_watch(changes, feed_path().c_str(), IN_CLOSE_WRITE) < 0) {
            close(feed);
            close(changes);
            return ONI_STATUS_ERROR;
        }
        running = true;
        thread = std::thread(&Stream::run, this);
        return ONI_STATUS_OK;
    }

    void stop() override {
        if (!running.exchange(false)) return;
        thread.join();
        close(feed);
        close(changes);
    }

    OniStatus getProperty(int id, void* data, int* size) override {
        switch (id) {
            case ONI_STREAM_PROPERTY_VIDEO_MODE: return answer(mode, data, size);
            case ONI_STREAM_PROPERTY_MIRRORING: return answer(OniBool(mirrored), data, size);
            case ONI_STREAM_PROPERTY_HORIZONTAL_FOV: return answer(HORIZONTAL_FOV_RAD, data, size);
            case ONI_STREAM_PROPERTY_VERTICAL_FOV: return answer(VERTICAL_FOV_RAD, data, size);
            case ONI_STREAM_PROPERTY_CROPPING: return answer(OniCropping{}, data, size);
            default: return ONI_STATUS_NOT_SUPPORTED;
        }
    }

    OniStatus setProperty(int id, const void* data, int size) override {
        if (id == ONI_STREAM_PROPERTY_MIRRORING && size == sizeof(OniBool)) {
            mirrored = *static_cast<const OniBool*>(data);
            return ONI_STATUS_OK;
        }
        if (id == ONI_STREAM_PROPERTY_VIDEO_MODE && size == sizeof mode && !running) {
            for (int i = 0; i < sensor.numSupportedVideoModes; i++) {
                if (memcmp(data, &sensor.pSupportedVideoModes[i], size) != 0) continue;
                mode = sensor.pSupportedVideoModes[i];
                return ONI_STATUS_OK;
            }
        }
        return ONI_STATUS_NOT_SUPPORTED;
    }

private:
    bool is_depth() const { return sensor.sensorType == ONI_SENSOR_DEPTH; }
    int pixel_bytes() const { return is_depth() ? 2 : 3; }

    void run() {
        pollfd waiting = {changes, POLLIN, 0};
        char events[1024];
        while (running) {
            if (poll(&waiting, 1, 20) > 0 && read(changes, events, sizeof events) > 0 && read_feed()) publish();
        }
    }

    bool read_feed() {
        const uint64_t last_us = header.timestamp_us;
        if (flock(feed, LOCK_SH | LOCK_NB) != 0) return false;  // a newer picture is on its way
        bool fresh = pread(feed, &header, sizeof header, 0) == sizeof header && header.timestamp_us != last_us;
        if (fresh) {
            const size_t area = size_t(header.width) * header.height;
            pixels.resize(area * pixel_bytes());
            const off_t offset = sizeof header + (is_depth() ? 0 : 2 * area);
            fresh = area > 0 && pread(feed, pixels.data(), pixels.size(), offset) == ssize_t(pixels.size());
        }
        flock(feed, LOCK_UN);
        return fresh;
    }

    template <int bytes> void resample(uint8_t* out) const {
        const int width = mode.resolutionX, height = mode.resolutionY;
        const bool shifted = is_depth() && registration == ONI_IMAGE_REGISTRATION_OFF;
        std::vector<size_t> columns(width);
        for (int x = 0; x < width; x++) {
            const int column = (mirrored ? width - 1 - x : x) + (shifted ? width / UNREGISTERED_SHIFT_DIVISOR : 0);
            columns[x] = std::min(column, width - 1) * header.width / width * bytes;
        }
        for (int y = 0; y < height; y++) {
            const uint8_t* row = &pixels[size_t(y * header.height / height) * header.width * bytes];
            for (int x = 0; x < width; x++, out += bytes) memcpy(out, row + columns[x], bytes);
        }
    }

    void publish() {
        OniFrame* frame = getServices().acquireFrame();
        if (!frame) return;
        uint8_t* out = static_cast<uint8_t*>(frame->data);
        is_depth() ? resample<2>(out) : resample<3>(out);
        frame->sensorType = sensor.sensorType;
        frame->videoMode = mode;
        frame->width = mode.resolutionX;
        frame->height = mode.resolutionY;
        frame->stride = frame->width * pixel_bytes();
        frame->dataSize = frame->stride * frame->height;
        frame->croppingEnabled = frame->cropOriginX = frame->cropOriginY = 0;
        frame->timestamp = header.timestamp_us;
        frame->frameIndex = ++frames;
        raiseNewFrame(frame);
        getServices().releaseFrame(frame);
    }

    const OniSensorInfo& sensor;
    const std::atomic<int>& registration;
    OniVideoMode mode;
    std::atomic<bool> mirrored{true}, running{false};
    std::thread thread;
    int feed = -1, changes = -1, frames = 0;
    FeedHeader header = {};
    std::vector<uint8_t> pixels;
};

class Device : public DeviceBase {
public:
    OniStatus getSensorInfoList(OniSensorInfo** list, int* count) override {
        *list = sensors;
        *count = 2;
        return ONI_STATUS_OK;
    }

    StreamBase* createStream(OniSensorType type) override {
        has_depth_stream |= type == ONI_SENSOR_DEPTH;
        for (const OniSensorInfo& sensor : sensors) {
            if (sensor.sensorType == type) return new Stream(sensor, registration);
        }
        return nullptr;
    }

    void destroyStream(StreamBase* stream) override { delete stream; }

    OniBool isImageRegistrationModeSupported(OniImageRegistrationMode) override { return TRUE; }

    OniStatus getProperty(int id, void* data, int* size) override {
        if (id != ONI_DEVICE_PROPERTY_IMAGE_REGISTRATION) return ONI_STATUS_NOT_SUPPORTED;
        return answer(int(registration), data, size);
    }

    OniStatus setProperty(int id, const void* data, int size) override {
        if (id != ONI_DEVICE_PROPERTY_IMAGE_REGISTRATION || size != sizeof(int)) return ONI_STATUS_NOT_SUPPORTED;
        if (!has_depth_stream) return ONI_STATUS_ERROR;
        registration = *static_cast<const int*>(data);
        return ONI_STATUS_OK;
    }

private:
    std::atomic<int> registration{ONI_IMAGE_REGISTRATION_OFF};
    bool has_depth_stream = false;
};

class Driver : public DriverBase {
public:
    using DriverBase::DriverBase;

    OniStatus initialize(DeviceConnectedCallback connected, DeviceDisconnectedCallback disconnected,
                         DeviceStateChangedCallback changed, void* cookie) override {
        DriverBase::initialize(connected, disconnected, changed, cookie);
        if (plugged_in()) deviceConnected(&info);
        return ONI_STATUS_OK;
    }

    DeviceBase* deviceOpen(const char*, const char*) override { return plugged_in() ? new Device : nullptr; }
    void deviceClose(DeviceBase* device) override { delete device; }
    void shutdown() override {}

private:
    const OniDeviceInfo info = {"emulated/xtion", "turtleseek", "Emulated Xtion", 0x1d27, 0x0601};
};

}  // namespace

ONI_EXPORT_DRIVER(Driver)

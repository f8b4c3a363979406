// The names and signatures of Unity's that the player uses, and no behaviour.
using System;
using Unity.Collections;
using UnityEngine.Rendering;

namespace Unity.Collections
{
    public struct NativeArray<T> where T : struct
    {
        public static void Copy(NativeArray<T> src, int srcIndex, T[] dst, int dstIndex, int length) { }
    }
}

namespace UnityEngine.Profiling
{
    public sealed class Profiler { public static long GetTotalAllocatedMemoryLong() => 0; }
}

namespace UnityEngine.Rendering
{
    public enum GraphicsDeviceType { Null }
    public enum IndexFormat { UInt32 }
    public enum ShadowCastingMode { Off }
}

namespace UnityEngine.SceneManagement
{
    public struct Scene { public GameObject[] GetRootGameObjects() => null; }
    public class SceneManager { public static Scene GetActiveScene() => default(Scene); }
}

namespace UnityEngine
{
    public enum AnisotropicFiltering { ForceEnable }
    public enum CameraClearFlags { SolidColor }
    public enum ColorSpace { Gamma }
    public enum FilterMode { Trilinear }
    public enum FullScreenMode { Windowed }
    public enum LightShadows { Soft }
    public enum LightType { Directional }
    public enum RenderingPath { Forward }
    public enum RenderTextureFormat { ARGB32, RFloat }
    public enum RenderTextureReadWrite { Linear, sRGB }
    public enum RuntimeInitializeLoadType { AfterSceneLoad }
    public enum ShadowQuality { All }
    public enum ShadowResolution { VeryHigh }
    public enum TextureFormat { RGB24, RGBA32, RFloat }
    public enum TextureWrapMode { Repeat }

    public struct Vector2 { public Vector2(float x, float y) { } }
    public struct Vector3 { public Vector3(float x, float y, float z) { } }
    public struct Rect { public Rect(float x, float y, float width, float height) { } }
    public struct Mathf { public static int NextPowerOfTwo(int value) => 0; }

    public struct Color
    {
        public Color(float r, float g, float b, float a) { }
        public static Color black { get; }
    }

    public struct Quaternion
    {
        public static Quaternion Euler(float x, float y, float z) => default(Quaternion);
        public static Quaternion LookRotation(Vector3 forward) => default(Quaternion);
    }

    [AttributeUsage(AttributeTargets.Method)]
    public class RuntimeInitializeOnLoadMethodAttribute : Attribute
    {
        public RuntimeInitializeOnLoadMethodAttribute(RuntimeInitializeLoadType loadType) { }
    }

    public class Object { public static void Destroy(Object obj) { } }
    public class Component : Object { public Transform transform { get; } }
    public class Behaviour : Component { public bool enabled { get; set; } }
    public class MonoBehaviour : Behaviour { }
    public sealed class Shader : Object { }
    public sealed class MeshFilter : Component { public Mesh sharedMesh { get; set; } }
    public class MeshRenderer : Renderer { }
    public sealed class Resources { public static T Load<T>(string path) where T : Object => null; }
    public sealed class RenderSettings : Object { public static bool fog { get; set; } }
    public class Time { public static float realtimeSinceStartup { get; } }

    public sealed class GameObject : Object
    {
        public GameObject(string name) { }
        public Transform transform { get; }
        public T AddComponent<T>() where T : Component => null;
        public void SetActive(bool value) { }
    }

    public class Transform : Component
    {
        public Quaternion rotation { get; set; }
        public void SetParent(Transform parent, bool worldPositionStays) { }
        public void SetPositionAndRotation(Vector3 position, Quaternion rotation) { }
    }

    public class Renderer : Component
    {
        public Material sharedMaterial { get; set; }
        public ShadowCastingMode shadowCastingMode { get; set; }
    }

    public sealed class Camera : Behaviour
    {
        public bool allowHDR, allowMSAA, useOcclusionCulling;
        public float aspect, fieldOfView, nearClipPlane, farClipPlane;
        public Color backgroundColor;
        public CameraClearFlags clearFlags;
        public RenderingPath renderingPath;
        public RenderTexture targetTexture;
        public void Render() { }
        public void RenderWithShader(Shader shader, string replacementTag) { }
    }

    public sealed class Light : Behaviour
    {
        public LightType type;
        public Color color;
        public float intensity;
        public LightShadows shadows;
    }

    public sealed class Mesh : Object
    {
        public IndexFormat indexFormat;
        public Vector3[] vertices, normals;
        public Vector2[] uv;
        public Color[] colors;
        public void SetTriangles(int[] triangles, int submesh) { }
    }

    public class Material : Object
    {
        public Material(Shader shader) { }
        public Color color;
        public Texture mainTexture;
    }

    public class Texture : Object
    {
        public int width, height;
        public FilterMode filterMode;
        public TextureWrapMode wrapMode;
    }

    public sealed class Texture2D : Texture
    {
        public Texture2D(int width, int height, TextureFormat textureFormat, bool mipChain) { }
        public Texture2D(int width, int height, TextureFormat textureFormat, bool mipChain, bool linear) { }
        public void Apply(bool updateMipmaps, bool makeNoLongerReadable) { }
        public NativeArray<T> GetRawTextureData<T>() where T : struct => default(NativeArray<T>);
        public void ReadPixels(Rect source, int destX, int destY, bool recalculateMipMaps) { }
        public void SetPixelData<T>(T[] data, int mipLevel, int sourceDataStartIndex = 0) { }
    }

    public class RenderTexture : Texture
    {
        public RenderTexture(
            int width, int height, int depth, RenderTextureFormat format, RenderTextureReadWrite use) { }
        public static RenderTexture active { get; set; }
        public bool Create() => false;
    }

    public class Graphics
    {
        public static void CopyTexture(
            Texture src, int srcElement, int srcMip, int srcX, int srcY, int srcWidth, int srcHeight,
            Texture dst, int dstElement, int dstMip, int dstX, int dstY) { }
    }

    public class Application
    {
        public static bool runInBackground;
        public static int targetFrameRate;
        public static string dataPath { get; }
        public static string unityVersion { get; }
        public static void Quit() { }
    }

    public sealed class SystemInfo
    {
        public static string graphicsDeviceName { get; }
        public static GraphicsDeviceType graphicsDeviceType { get; }
    }

    public sealed class QualitySettings : Object
    {
        public static int pixelLightCount, shadowCascades, vSyncCount;
        public static float shadowDistance;
        public static AnisotropicFiltering anisotropicFiltering;
        public static ShadowQuality shadows;
        public static ShadowResolution shadowResolution;
        public static ColorSpace activeColorSpace { get; }
    }
}

// The names and signatures of Unity's that the build script uses, and no behaviour.
using UnityEngine;
using UnityEngine.SceneManagement;

namespace UnityEditor.Build
{
    public struct NamedBuildTarget { public static readonly NamedBuildTarget Standalone; }
}

namespace UnityEditor.Build.Reporting
{
    public enum BuildResult { Succeeded }
    public struct BuildSummary { public BuildResult result { get; } }
    public sealed class BuildReport { public BuildSummary summary { get; } }
}

namespace UnityEditor.SceneManagement
{
    public enum NewSceneMode { Single }
    public enum NewSceneSetup { EmptyScene }

    public sealed class EditorSceneManager : SceneManager
    {
        public static Scene NewScene(NewSceneSetup setup, NewSceneMode mode) => default(Scene);
        public static bool SaveScene(Scene scene, string dstScenePath) => false;
    }
}

namespace UnityEditor
{
    public enum BuildOptions { StrictMode }
    public enum BuildTarget { StandaloneWindows64 }
    public enum ScriptingImplementation { Mono2x }
    public enum StandaloneBuildSubtarget { Player }

    public class BuildPipeline { public static Build.Reporting.BuildReport BuildPlayer(BuildPlayerOptions o) => null; }
    public sealed class EditorApplication { public static void Exit(int returnValue) { } }
    public class EditorUserBuildSettings { public static BuildTarget activeBuildTarget { get; } }

    public struct BuildPlayerOptions
    {
        public string[] scenes;
        public string locationPathName;
        public BuildTarget target;
        public int subtarget;
        public BuildOptions options;
    }

    public sealed class PlayerSettings
    {
        public static bool runInBackground;
        public static int defaultScreenWidth, defaultScreenHeight;
        public static ColorSpace colorSpace;
        public static FullScreenMode fullScreenMode;
        public static void SetScriptingBackend(Build.NamedBuildTarget buildTarget, ScriptingImplementation backend) { }
    }
}

using UnityEditor;
using UnityEditor.Build;
using UnityEditor.Build.Reporting;
using UnityEditor.SceneManagement;
using UnityEngine;

namespace Turtleseek
{
    public static class Build
    {
        const string ScenePath = "Assets/Empty.unity";

        /// <summary>Builds for the Editor's -buildTarget, into the folder `player` beside the project's.</summary>
        public static void Run()
        {
            var scene = EditorSceneManager.NewScene(NewSceneSetup.EmptyScene, NewSceneMode.Single);
            EditorSceneManager.SaveScene(scene, ScenePath);
            PlayerSettings.colorSpace = ColorSpace.Gamma;  // the simulator's lights multiply 8-bit colours
            PlayerSettings.runInBackground = true;
            PlayerSettings.fullScreenMode = FullScreenMode.Windowed;
            PlayerSettings.defaultScreenWidth = 320;
            PlayerSettings.defaultScreenHeight = 240;
            PlayerSettings.SetScriptingBackend(NamedBuildTarget.Standalone, ScriptingImplementation.Mono2x);
            BuildTarget target = EditorUserBuildSettings.activeBuildTarget;
            string file = target == BuildTarget.StandaloneWindows64 ? "turtleseek.exe" : "turtleseek.x86_64";
            var options = new BuildPlayerOptions
            {
                scenes = new[] { ScenePath },
                locationPathName = System.IO.Path.GetFullPath($"{Application.dataPath}/../../player/{file}"),
                target = target,
                subtarget = (int)StandaloneBuildSubtarget.Player,  // a server build has no graphics
                options = BuildOptions.StrictMode,  // a shader's error then fails the build
            };
            EditorApplication.Exit(BuildPipeline.BuildPlayer(options).summary.result == BuildResult.Succeeded ? 0 : 1);
        }
    }
}

using System.Collections.Generic;
using UnityEngine;
using UnityEngine.Rendering;

namespace Turtleseek
{
    /// <summary>One office as Unity's objects. Its light is among them, so offices share nothing.</summary>
    public sealed class Stage
    {
        readonly GameObject root = new GameObject("office");
        readonly List<Transform> movers = new List<Transform>();
        readonly List<Object> assets = new List<Object>();  // these would outlive the objects that show them

        public Stage(Office office)
        {
            Hide();
            var sun = Child("sun").AddComponent<Light>();
            sun.type = LightType.Directional;
            sun.color = ColourOf(office.Sun);
            sun.intensity = 1;
            sun.shadows = LightShadows.Soft;
            sun.transform.rotation = Quaternion.LookRotation(VectorOf(office.ToSun * -1));
            Material[] materials = System.Array.ConvertAll<Finish, Material>(office.Finishes, MaterialOf);
            for (int at = 0; at < office.Parts.Length; at++)
            {
                Part part = office.Parts[at];
                GameObject child = Child("part");
                child.AddComponent<MeshFilter>().sharedMesh = MeshOf(part);
                var renderer = child.AddComponent<MeshRenderer>();
                renderer.sharedMaterial = materials[part.Finish];
                if (!office.Finishes[part.Finish].CastsShadows) renderer.shadowCastingMode = ShadowCastingMode.Off;
                if (at >= office.FirstMover) movers.Add(child.transform);
            }
        }

        public void Show(View view)
        {
            for (int at = 0; at < movers.Count; at++) Move(movers[at], view.Movers[at]);
            root.SetActive(true);
        }

        public void Hide() => root.SetActive(false);

        public void Destroy()
        {
            if (root != null) Hide();  // Unity may have destroyed it already, on the way out of Play mode
            Object.Destroy(root);
            foreach (Object asset in assets) Object.Destroy(asset);
        }

        public static void Move(Transform moved, Place to) =>
            moved.SetPositionAndRotation(VectorOf(to.Position), Quaternion.Euler(to.DownDegrees, to.YawDegrees, 0));

        GameObject Child(string name)
        {
            var child = new GameObject(name);
            child.transform.SetParent(root.transform, false);
            return child;
        }

        Material MaterialOf(Finish finish)
        {
            var texture = new Texture2D(finish.Width, finish.Height, TextureFormat.RGB24, true);
            texture.SetPixelData(finish.Pixels, 0);
            texture.filterMode = FilterMode.Trilinear;
            texture.wrapMode = TextureWrapMode.Repeat;
            texture.Apply(true, false);
            var material = new Material(Resources.Load<Shader>(finish.Opacity < 1 ? "Glass" : "Paint"));
            material.mainTexture = texture;
            float sunlit = finish.Glows ? 0 : 1;
            material.color = new Color(sunlit, sunlit, sunlit, finish.Opacity);
            assets.Add(texture);
            assets.Add(material);
            return material;
        }

        Mesh MeshOf(Part part)
        {
            var uv = new Vector2[part.Vertices.Length];
            for (int at = 0; at < uv.Length; at++) uv[at] = new Vector2(part.Uv[2 * at], part.Uv[2 * at + 1]);
            var mesh = new Mesh();
            mesh.indexFormat = IndexFormat.UInt32;
            mesh.vertices = System.Array.ConvertAll<Triple, Vector3>(part.Vertices, VectorOf);
            mesh.normals = System.Array.ConvertAll<Triple, Vector3>(part.Normals, VectorOf);
            mesh.colors = System.Array.ConvertAll<Triple, Color>(part.Fill, ColourOf);
            mesh.uv = uv;
            mesh.SetTriangles(part.Triangles, 0);
            assets.Add(mesh);
            return mesh;
        }

        static Vector3 VectorOf(Triple triple) => new Vector3(triple.X, triple.Y, triple.Z);
        static Color ColourOf(Triple triple) => new Color(triple.X, triple.Y, triple.Z, 1);
    }
}

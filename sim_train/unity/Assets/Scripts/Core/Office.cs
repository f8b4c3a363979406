using System;
using System.IO;

namespace Turtleseek
{
    public sealed class Finish
    {
        public readonly int Width, Height;
        public readonly float Opacity;
        public readonly bool Glows;
        /// <summary>RGB, with the row v = 0 first, as Unity takes them.</summary>
        public readonly byte[] Pixels;

        public Finish(BinaryReader from)
        {
            Width = from.ReadInt32();
            Height = from.ReadInt32();
            Opacity = from.ReadSingle();
            Glows = from.ReadInt32() != 0;
            Pixels = Office.ReadArray<byte>(from, 3 * Width * Height, 1);
        }

        /// <summary>A ceiling glows, and so lets the sun in.</summary>
        public bool CastsShadows => !Glows && Opacity == 1;
    }

    /// <summary>Flat faces of one finish, in Unity's axes, wound clockwise as seen from outside.</summary>
    public sealed class Part
    {
        public readonly int Finish;
        public readonly Triple[] Vertices, Normals;
        /// <summary>The light at each vertex that no shadow takes away.</summary>
        public readonly Triple[] Fill;
        public readonly float[] Uv;
        public readonly int[] Triangles;

        public Part(BinaryReader from, Office office)
        {
            Finish = from.ReadInt32();
            int vertices = from.ReadInt32(), triangles = from.ReadInt32();
            float[] xyz = Office.ReadArray<float>(from, 3 * vertices, 4);
            Uv = Office.ReadArray<float>(from, 2 * vertices, 4);
            Triangles = Office.ReadArray<int>(from, 3 * triangles, 4);
            Vertices = new Triple[vertices];
            Normals = new Triple[vertices];
            Fill = new Triple[vertices];
            for (int at = 0; at < vertices; at++)
                Vertices[at] = Axes.Point(xyz[3 * at], xyz[3 * at + 1], xyz[3 * at + 2]);
            for (int at = 0; at < Triangles.Length; at += 3)
            {
                // The change of hand shows a face wound as before, so anticlockwise has still to become clockwise.
                int a = Triangles[at], b = Triangles[at + 2], c = Triangles[at + 1];
                Triangles[at + 1] = b;
                Triangles[at + 2] = c;
                Triple normal = (Vertices[b] - Vertices[a]).Cross(Vertices[c] - Vertices[a]).Unit();
                Normals[a] = Normals[b] = Normals[c] = normal;
                Fill[a] = Fill[b] = Fill[c] = office.FillOn(office.Finishes[Finish], normal);
            }
        }
    }

    /// <summary>A surface shows its texture times the sum of its fill and, unless it glows, of the sun.</summary>
    public sealed class Office
    {
        public readonly Triple ToSun, Sun;
        public readonly Finish[] Finishes;
        /// <summary>Those from `FirstMover` on are placed anew by each view.</summary>
        public readonly Part[] Parts;
        public readonly int FirstMover;
        readonly Triple light;
        readonly float ambient;

        public Office(BinaryReader from)
        {
            ToSun = Axes.ReadPoint(from);
            light = new Triple(from.ReadSingle(), from.ReadSingle(), from.ReadSingle());
            ambient = from.ReadSingle();
            Sun = light * (1 - ambient);
            Finishes = new Finish[from.ReadUInt16()];
            FirstMover = from.ReadUInt16();
            Parts = new Part[FirstMover + from.ReadUInt16()];
            for (int at = 0; at < Finishes.Length; at++) Finishes[at] = new Finish(from);
            for (int at = 0; at < Parts.Length; at++) Parts[at] = new Part(from, this);
        }

        /// <summary>It varies with the way a face looks, so that corners show in the shade too.</summary>
        public Triple FillOn(Finish finish, Triple normal) =>
            finish.Glows ? light : light * (ambient * (0.9f + 0.15f * normal.Dot(ToSun)));

        public static T[] ReadArray<T>(BinaryReader from, int count, int itemBytes)
        {
            if (count < 0 || (long)count * itemBytes > from.BaseStream.Length - from.BaseStream.Position)
                throw new InvalidDataException("an array runs past the end of its message");
            var items = new T[count];
            Buffer.BlockCopy(from.ReadBytes(count * itemBytes), 0, items, 0, count * itemBytes);
            return items;
        }
    }
}

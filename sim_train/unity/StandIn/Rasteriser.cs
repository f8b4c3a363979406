using System;
using System.Collections.Generic;

namespace Turtleseek
{
    /// <summary>The axes that Quaternion.Euler(down, yaw, 0) gives, at a position.</summary>
    struct Basis
    {
        readonly Triple origin, right, up, forward;

        public Basis(Place place)
        {
            double down = place.DownDegrees * Math.PI / 180, yaw = place.YawDegrees * Math.PI / 180;
            var level = new Triple((float)Math.Sin(yaw), 0, (float)Math.Cos(yaw));
            origin = place.Position;
            right = new Triple(level.Z, 0, -level.X);
            forward = level * (float)Math.Cos(down) - new Triple(0, (float)Math.Sin(down), 0);
            up = forward.Cross(right);
        }

        public Triple Turn(Triple local) => right * local.X + up * local.Y + forward * local.Z;
        public Triple Locate(Triple local) => origin + Turn(local);

        public Triple See(Triple world)
        {
            Triple from = world - origin;
            return new Triple(from.Dot(right), from.Dot(up), from.Dot(forward));
        }
    }

    /// <summary>A function a * column + b * row + c of a sample's place.</summary>
    struct Ramp
    {
        public double A, B, C;

        public double At(int column, int row) => A * column + B * row + C;

        public static Ramp Mix(Ramp p, double x, Ramp q, double y, Ramp r, double z) => new Ramp
        {
            A = p.A * x + q.A * y + r.A * z, B = p.B * x + q.B * y + r.B * z, C = p.C * x + q.C * y + r.C * z,
        };
    }

    /// <summary>Draws as Unity does: clockwise faces only, and the bottom row first. It casts no shadows.</summary>
    sealed class Rasteriser
    {
        const double Overlap = 1e-3;  // in samples, so that rounding opens no crack between triangles

        /// <summary>A triangle in view. Its texture pixel is U and V, each divided by the inverse depth.</summary>
        sealed class Face
        {
            public Ramp InverseDepth, U, V;
            public Finish Finish;
            public Triple Light;
        }

        readonly List<Face> faces = new List<Face>();
        int[] nearest = new int[0];  // for each sample, its place in `faces`
        Triple[] seen = new Triple[0];
        Samples samples;
        int first;
        double focal;

        public void Draw(Office office, View view, Samples into, int picture)
        {
            int length = into.Width * into.Height;
            samples = into;
            first = picture * length;
            focal = into.Height / (2 * Math.Tan(view.VerticalFovDegrees * Math.PI / 360));
            if (nearest.Length < length) nearest = new int[length];
            Array.Clear(into.InverseDepth, first, length);
            Array.Clear(into.Colour, first, length);
            foreach (bool glass in new[] { false, true })
            {
                faces.Clear();
                for (int at = 0; at < office.Parts.Length; at++)
                {
                    bool still = at < office.FirstMover;
                    Place place = still ? new Place() : view.Movers[at - office.FirstMover];
                    if (office.Finishes[office.Parts[at].Finish].Opacity < 1 == glass)
                        AddPart(office, office.Parts[at], still, new Basis(place), new Basis(view.Eye));
                }
                if (faces.Count > 0) Shade();
            }
        }

        void AddPart(Office office, Part part, bool still, Basis placed, Basis eye)
        {
            if (seen.Length < part.Vertices.Length) seen = new Triple[part.Vertices.Length];
            for (int at = 0; at < part.Vertices.Length; at++)
                seen[at] = eye.See(still ? part.Vertices[at] : placed.Locate(part.Vertices[at]));
            Finish finish = office.Finishes[part.Finish];
            for (int at = 0; at < part.Triangles.Length; at += 3)
            {
                int i = part.Triangles[at], j = part.Triangles[at + 1], k = part.Triangles[at + 2];
                Triple a = seen[i], b = seen[j], c = seen[k];
                if (a.Z < View.NearMetres && b.Z < View.NearMetres && c.Z < View.NearMetres) continue;
                double volume = a.Dot((b - a).Cross(c - a));
                if (volume > -1e-9) continue;  // it faces away
                // A ray's weights for the three corners are linear across the picture, even for corners behind it.
                Ramp p = Weight(b, c, volume), q = Weight(c, a, volume), r = Weight(a, b, volume);
                Ramp inverseDepth = Ramp.Mix(p, 1, q, 1, r, 1);
                if (!Cover(a, b, c, p, q, r, inverseDepth)) continue;
                float sun = finish.Glows ? 0 : Math.Max(placed.Turn(part.Normals[i]).Dot(office.ToSun), 0);
                float[] uv = part.Uv;
                float width = finish.Width, height = finish.Height;
                faces.Add(new Face
                {
                    InverseDepth = inverseDepth,
                    U = Ramp.Mix(p, uv[2 * i] * width, q, uv[2 * j] * width, r, uv[2 * k] * width),
                    V = Ramp.Mix(p, uv[2 * i + 1] * height, q, uv[2 * j + 1] * height, r, uv[2 * k + 1] * height),
                    Finish = finish,
                    Light = part.Fill[i] + office.Sun * sun,
                });
            }
        }

        Ramp Weight(Triple from, Triple to, double volume)
        {
            Triple normal = from.Cross(to - from);
            double a = normal.X / (volume * focal), b = normal.Y / (volume * focal);
            double c = normal.Z / volume - a * (samples.Width - 1) / 2 - b * (samples.Height - 1) / 2;
            return new Ramp { A = a, B = b, C = c };
        }

        /// <summary>Gives the next face the samples at which it is nearest so far. False if there are none.</summary>
        bool Cover(Triple a, Triple b, Triple c, Ramp p, Ramp q, Ramp r, Ramp inverseDepth)
        {
            double low = 0, high = samples.Height - 1, middle = high / 2;
            if (a.Z > View.NearMetres && b.Z > View.NearMetres && c.Z > View.NearMetres)
            {
                low = Math.Max(low, middle + focal * Math.Min(a.Y / a.Z, Math.Min(b.Y / b.Z, c.Y / c.Z)) - Overlap);
                high = Math.Min(high, middle + focal * Math.Max(a.Y / a.Z, Math.Max(b.Y / b.Z, c.Y / c.Z)) + Overlap);
            }
            float[] depths = samples.InverseDepth;
            bool any = false;
            for (int row = (int)Math.Ceiling(low); row <= high; row++)
            {
                double left = 0, right = samples.Width - 1;
                Narrow(p, row, ref left, ref right);
                Narrow(q, row, ref left, ref right);
                Narrow(r, row, ref left, ref right);
                if (left > right) continue;
                int start = row * samples.Width, number = faces.Count + 1;
                float atZero = (float)inverseDepth.At(0, row), slope = (float)inverseDepth.A;
                for (int column = (int)Math.Ceiling(left), last = (int)right; column <= last; column++)
                {
                    float depth = atZero + slope * column;
                    if (depth <= depths[first + start + column] || depth > 1 / View.NearMetres) continue;
                    depths[first + start + column] = depth;
                    nearest[start + column] = number;
                    any = true;
                }
            }
            return any;
        }

        /// <summary>To the columns of a row at which a weight is not negative.</summary>
        static void Narrow(Ramp weight, int row, ref double left, ref double right)
        {
            double rest = weight.At(0, row) + Overlap * (Math.Abs(weight.A) + Math.Abs(weight.B));
            if (weight.A * left + rest < 0) left = weight.A > 0 ? -rest / weight.A : double.MaxValue;
            if (weight.A * right + rest < 0) right = weight.A < 0 ? -rest / weight.A : -1;
        }

        /// <summary>Lays each sample's nearest face over what it shows already, and clears `nearest`.</summary>
        void Shade()
        {
            const double Ahead = 1 << 24;  // whole textures added, so that a cast rounds down
            uint[] colours = samples.Colour;
            for (int row = 0, at = 0; row < samples.Height; row++)
            for (int column = 0; column < samples.Width; column++, at++)
            {
                if (nearest[at] == 0) continue;
                Face face = faces[nearest[at] - 1];
                Finish finish = face.Finish;
                nearest[at] = 0;
                double metres = 1 / face.InverseDepth.At(column, row);
                uint u = (uint)(int)(face.U.At(column, row) * metres + Ahead) % (uint)finish.Width;
                uint v = (uint)(int)(face.V.At(column, row) * metres + Ahead) % (uint)finish.Height;
                long texel = 3 * (v * finish.Width + u);
                uint behind = colours[first + at];
                colours[first + at] = Blend(finish.Pixels[texel] * face.Light.X, behind, finish.Opacity)
                    | Blend(finish.Pixels[texel + 1] * face.Light.Y, behind >> 8, finish.Opacity) << 8
                    | Blend(finish.Pixels[texel + 2] * face.Light.Z, behind >> 16, finish.Opacity) << 16;
            }
        }

        static uint Blend(float level, uint behind, float opacity) =>
            (uint)Math.Min((int)(level * opacity + (int)(behind & 255) * (1 - opacity)), 255);
    }
}
